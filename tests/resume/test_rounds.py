"""Running a finished crawl of a user's spider again."""

import json

import pytest

from nephila import Request, SitemapSpider, Spider
from nephila.engine.stats import StatsCollector
from tests.crawling import run
from tests.web import page, redirect, reply


class News(Spider):
    name = "news"

    def parse(self, response):
        for link in response.css("a::attr(href)").getall():
            yield {"listed": link}
            yield response.follow(link, self.story)

    def story(self, response):
        yield {"story": response.css("title::text").get()}


@pytest.fixture
def crawl(tmp_path):
    def crawl(spider, **arguments):
        feed = tmp_path / "items.jsonl"
        result = run(spider, {"JOBDIR": tmp_path / "job", "FEEDS": {feed: {}}}, **arguments)
        result.feed = [json.loads(line) for line in feed.read_bytes().splitlines()]
        return result

    return crawl


def test_seeds_are_asked_again_and_then_only_what_is_new(web, crawl):
    site = web.site({"/": redirect("/home"), "/home": page("", "/1"), "/1": page("One")})
    crawl(News, start_urls=[site.url()])
    site.routes |= {"/home": page("", "/2", "/1"), "/2": page("Two")}
    site.hits.clear()
    feed = crawl(News, start_urls=[site.url()]).feed
    assert site.targets == ["/", "/home", "/2"]
    assert feed == [{"listed": "/1"}, {"story": "One"}, {"listed": "/2"}, {"story": "Two"}]


def test_sitemaps_are_read_again(web, crawl):
    def listing(root, entry, *targets):
        entries = "".join(f"<{entry}><loc>{site.url(t)}</loc></{entry}>" for t in targets)
        return reply(f"<{root}>{entries}</{root}>", kind="application/xml")

    class Mapped(SitemapSpider):
        name = "mapped"

        def parse(self, response):
            yield {"url": response.url}

    site = web.site({}, page())
    site.routes["/index.xml"] = listing("sitemapindex", "sitemap", "/part.xml")
    site.routes["/part.xml"] = listing("urlset", "url", "/1")
    crawl(Mapped, sitemap_urls=[site.url("/index.xml")])
    site.routes["/part.xml"] = listing("urlset", "url", "/1", "/2")
    site.hits.clear()
    crawl(Mapped, sitemap_urls=[site.url("/index.xml")])
    assert site.targets == ["/index.xml", "/part.xml", "/2"]


def test_other_arguments_on_a_resume_add_their_start_requests(web, crawl):
    site = web.site({"/a": page("", "/1", "/2"), "/b": page("", "/3")}, page("Story"))

    class Brief(News):
        custom_settings = {"CLOSESPIDER_PAGECOUNT": 1, "ROBOTSTXT_OBEY": False}

    assert crawl(Brief, start_urls=[site.url("/a")]).stats["finish_reason"] != "finished"
    crawl(News, start_urls=[site.url("/a"), site.url("/b")])
    assert sorted(site.targets) == ["/1", "/2", "/3", "/a", "/b"]


def test_a_start_that_raised_is_run_again_for_the_rest(web, crawl):
    site = web.site({}, page("Story"))

    class Fragile(News):
        async def start(self):
            yield Request(site.url("/1"), self.story, dont_filter=True)
            if not site.routes.get("/mended"):
                raise OSError("the list is unreadable")
            yield Request(site.url("/2"), self.story, dont_filter=True)

    assert "the list is unreadable" in str(crawl(Fragile).error)
    site.routes["/mended"] = page()
    assert crawl(Fragile).error is None
    assert site.targets == ["/1", "/2"]


def test_a_state_that_cannot_be_stored_fails_by_name(web, crawl):
    class Hoarding(Spider):
        name = "hoarding"
        start_urls = [web.site({}, page()).url()]

        def parse(self, response):
            self.state["last"] = response

    assert "spider.state holds a nephila.http.response.HtmlResponse" in str(crawl(Hoarding).error)


def test_a_stats_class_may_close_without_a_spider_parameter(web, tmp_path):
    class Modern(StatsCollector):
        def close_spider(self, reason=None):
            self.reason = reason

    settings = {"STATS_CLASS": Modern, "JOBDIR": tmp_path / "job"}
    result = run(News, settings, start_urls=[web.site({}, page()).url()])
    assert result.crawler.stats.reason == "finished"
