import pytest

from nephila.search import IndexWriter, Searcher


@pytest.fixture
def index(tmp_path):
    """Indexes pages given as {url: text} or {url: arguments of replace()}; returns a Searcher."""

    def build(pages):
        with IndexWriter(tmp_path / "index") as writer:
            for url, page in pages.items():
                fields = {"text": page} if isinstance(page, str) else page
                writer.replace(url, **{"title": "", **fields})
        return Searcher(tmp_path)

    return build
