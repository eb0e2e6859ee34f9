import json
from pathlib import Path

from tests.crawling import nephila_command
from tests.web import page, reply

EXAMPLES = Path(__file__).parents[2] / "examples"


def items_of(example, site, folder):
    output = folder / "pages.jsonl"
    result = nephila_command(
        "runspider", EXAMPLES / example, "-a", f"start={site.url()}", "-O", output
    )
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in output.read_text(encoding="utf-8").splitlines()]


def test_the_downloader_middleware_fetches_a_token(web, tmp_path):
    def guarded(answer):
        rejection = reply(status=401)
        return lambda hit: answer if hit.headers.get("authorization") == "Bearer t1" else rejection

    routes = {"/": guarded(page("首页", "/a")), "/a": guarded(page("A")), "/token": reply("t1\n")}
    site = web.site(routes)
    items = items_of("downloader_middleware.py", site, tmp_path)
    assert [item["title"] for item in items] == ["首页", "A"]
    assert site.targets == ["/", "/token", "/", "/a"]


def test_the_spider_middleware_adds_the_trail(web, tmp_path):
    site = web.site({"/": page("首页", "/a"), "/a": page("A", "/b"), "/b": page("B", "/missing")})
    items = items_of("spider_middleware.py", site, tmp_path)
    assert [item["trail"] for item in items] == [[], ["首页"], ["首页", "A"], ["首页", "A", "B"]]
    assert "error" in items[-1]
