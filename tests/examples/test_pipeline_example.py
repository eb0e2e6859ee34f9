import sqlite3
from contextlib import closing
from pathlib import Path

from tests.crawling import nephila_command
from tests.web import page

EXAMPLE = Path(__file__).parents[2] / "examples" / "pipeline.py"
STORY = "The golden orb weaver spins a web a metre wide, and mends it every morning. " * 3


def test_the_pipeline_stores_articles_and_drops_the_rest(web, tmp_path):
    site = web.site({"/": page("Home", "/story"), "/story": page("Weaver", text=STORY)})
    start = f"start={site.url()}"
    result = nephila_command("runspider", EXAMPLE, "-a", start, "--dir", "crawl", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    with closing(sqlite3.connect(tmp_path / "articles.sqlite")) as db:
        rows = db.execute("SELECT * FROM articles").fetchall()
    assert rows == [(site.url("/story"), "Weaver", STORY.strip())]
