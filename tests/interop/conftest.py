import pytest

import harness


@pytest.fixture(scope="module")
def litert():
    return harness.get_backend("LiteRtRef")
