import gzip

import pytest

from nephila import SitemapSpider
from tests.crawling import run
from tests.web import page, redirect, reply


def listing(site, *targets, root="urlset", entry="url"):
    entries = "".join(f"<{entry}><loc>{site.url(target)}</loc></{entry}>" for target in targets)
    return f"<{root}>{entries}</{root}>"


def index(site, *targets):
    return reply(listing(site, *targets, root="sitemapindex", entry="sitemap"), kind="text/xml")


class Pages(SitemapSpider):
    name = "pages"

    def parse(self, response):
        yield {"parse": response.url.rpartition("/")[2]}


@pytest.fixture
def site(web):
    return web.site(other=page("Any"))


def crawl(spider, site, target, settings=None):
    return sorted(run(spider, settings, sitemap_urls=site.url(target)).items, key=str)


def test_from_robots_through_an_index_to_every_kind_of_sitemap(site):
    site.routes |= {
        "/robots.txt": reply("Sitemap: /index", kind="text/plain"),
        "/index": index(site, "/html", "/packed", "/text", "/index", "/junk", "/corrupt"),
        "/html": reply(
            listing(site, "/a").replace("<url>", "<url><loc>http://[x</loc></url><url>")
        ),
        "/packed": reply(gzip.compress(listing(site, "/b").encode()), kind="image/png"),
        "/text": reply(site.url("/c"), kind="text/plain"),
        "/corrupt": reply(b"\x1f\x8bnonsense"),
    }
    assert crawl(Pages, site, "/robots.txt") == [{"parse": name} for name in "abc"]


def test_rules_follow_filter_and_alternates(site):
    class Choosy(Pages):
        sitemap_rules = [("/shop/", "goods"), ("/news/", "parse")]
        sitemap_follow = ["wanted"]
        sitemap_alternate_links = True

        def sitemap_filter(self, entries):
            return (entry for entry in entries if "old" not in entry["loc"])

        def goods(self, response):
            yield {"goods": response.url.rpartition("/")[2]}

    urlset = listing(site, "/shop/a", "/news/b", "/news/old", "/else")
    site.routes["/index"] = index(site, "/wanted", "/other")
    site.routes["/wanted"] = reply(urlset.replace("</url>", '<link href="/shop/de"/></url>', 1))
    assert crawl(Choosy, site, "/index") == [{"goods": "a"}, {"goods": "de"}, {"parse": "b"}]
    assert "/other" not in site.targets


def test_a_sitemap_that_expands_past_the_limit_is_ignored(site, caplog):
    site.routes["/map"] = reply(gzip.compress(listing(site, "/a").encode() + b" " * 9000))
    assert crawl(Pages, site, "/map", {"DOWNLOAD_MAXSIZE": 5000}) == []
    assert "DOWNLOAD_MAXSIZE" in caplog.text


def test_running_again_reads_the_sitemaps_and_only_new_pages(site, tmp_path):
    site.routes["/index"] = index(site, "/map")
    for names in ("a", "ab"):
        site.routes["/map"] = reply(listing(site, *(f"/{name}" for name in names)))
        assert crawl(Pages, site, "/index", {"JOBDIR": tmp_path / "d"}) == [{"parse": names[-1]}]


def test_a_robots_file_that_has_moved_is_still_read_as_one(site):
    site.routes["/robots.txt"] = redirect("/rules.php")
    site.routes["/rules.php"] = reply("Sitemap: /map", kind="text/plain")
    site.routes["/map"] = reply(listing(site, "/one"), kind="text/html")
    assert crawl(Pages, site, "/robots.txt") == [{"parse": "one"}]
