import pytest


@pytest.fixture(autouse=True)
def _own_folders(in_an_empty_folder):
    """Every sweep writes a checkpoint to the user's cache folder."""
