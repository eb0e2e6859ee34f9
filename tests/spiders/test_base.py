import sys

import pytest

from nephila.http import Request
from nephila.settings import Settings
from nephila.spiders import CrawlSpider, SitemapSpider, Spider
from nephila.spiders.base import iterate_spider_output
from nephila.spiders.loader import SpiderLoader
from tests.crawling import run
from tests.web import page


class Titles(Spider):
    name = "titles"

    def parse(self, response):
        yield {"title": response.css("title::text").get()}


def test_a_spider_needs_a_name():
    with pytest.raises(ValueError, match="Spider must have a name"):
        Spider()
    assert Spider("given", colour="red").colour == "red"


@pytest.mark.parametrize("wrap", [lambda url: [url], str])
def test_start_urls_may_be_one_string(web, wrap):
    site = web.site({"/": page("Home")})
    assert run(Titles, start_urls=wrap(site.url())).items == [{"title": "Home"}]


def test_a_misspelt_start_urls_is_named():
    assert "did you mean start_urls" in str(run(Titles, start_url="http://a.test/").error)


@pytest.mark.parametrize("base", [Spider, CrawlSpider, SitemapSpider])
def test_start_requests_alone_is_enough(web, base):
    site = web.site({"/": page("Home")})

    class Older(base):
        name = "older"
        parse = Titles.parse

        def start_requests(self):
            return [Request(site.url(), self.parse)]

    assert run(Older).items == [{"title": "Home"}]


@pytest.mark.parametrize("hook", ["closed", "close"])
def test_closing_hooks_and_custom_settings(hook):
    seen = []

    def note(self, reason):
        seen.append((reason, self.settings["COLOUR"], self.settings["SIZE"]))

    custom = {"COLOUR": "red", "SIZE": 1}
    run(type("Closing", (Titles,), {hook: note, "custom_settings": custom}), {"SIZE": 2})
    assert seen == [("finished", "red", 2)]


def test_log_records_carry_the_spider(caplog):
    spider = Titles()
    spider.logger.warning("Hello", extra={"colour": "red"})
    (record,) = caplog.records
    assert (record.name, record.spider, record.colour) == ("titles", spider, "red")


@pytest.mark.parametrize(
    ("result", "values"), [(None, []), ({"a": 1}, [{"a": 1}]), (iter("ab"), ["a", "b"]), (1, [1])]
)
def test_any_output_becomes_iterable(result, values):
    assert list(iterate_spider_output(result)) == values


@pytest.fixture
def project(tmp_path, monkeypatch):
    def write(**modules):
        (tmp_path / "loaded").mkdir()
        for name, code in {"__init__": "", **modules}.items():
            text = f"from nephila.spiders import Spider\n{code}"
            (tmp_path / "loaded" / f"{name}.py").write_text(text, encoding="utf-8")
        monkeypatch.syspath_prepend(tmp_path)
        return {"SPIDER_MODULES": ["loaded"]}

    yield write
    for name in [name for name in sys.modules if name.partition(".")[0] == "loaded"]:
        del sys.modules[name]


def test_the_loader_finds_named_spiders(project):
    settings = project(
        a="class Base(Spider): pass\nclass A(Base): name = 'a'; allowed_domains = ['a.test']",
        b="from loaded.a import A\nclass B(Spider): name = 'b'",
    )
    loader = SpiderLoader.from_settings(Settings(settings))
    assert loader.list() == ["a", "b"]
    assert loader.load("b").__name__ == "B"
    assert loader.find_by_request(Request("http://www.a.test/")) == ["a"]
    with pytest.raises(KeyError, match="Spider not found: c"):
        loader.load("c")


def test_the_loader_warns_of_a_shared_name(project):
    settings = project(a="class A(Spider): name = 'x'", b="class B(Spider): name = 'x'")
    with pytest.warns(UserWarning, match="loaded.a.A, loaded.b.B"):
        SpiderLoader(Settings(settings))


def test_a_broken_module_fails_unless_told_to_warn(project):
    settings = project(a="class A(Spider): name = 'a'", b="import no_such_module")
    with pytest.raises(ImportError):
        SpiderLoader(Settings(settings))
    with pytest.warns(RuntimeWarning, match="no_such_module"):
        assert SpiderLoader(Settings(settings | {"SPIDER_LOADER_WARN_ONLY": True})).list() == ["a"]
