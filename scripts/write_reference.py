"""Rewrites the generated pages of docs/reference from the code and the data."""

from reference_pages import FOLDER, all_pages, written_pages

pages = all_pages()
for name in written_pages().keys() - pages.keys():
    (FOLDER / name).unlink()
for name, text in pages.items():
    (FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
    (FOLDER / name).write_text(text, encoding="utf-8")
