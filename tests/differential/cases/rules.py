"""CrawlSpider, with each of a rule's hooks."""

import os

from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule

SITE = os.environ["SITE"]


def newest_last(links):
    for link in links:
        link.url = link.url.replace("sort=new", "sort=old")
    return links


class Rules(CrawlSpider):
    name = "rules"
    allowed_domains = ["127.0.0.1"]
    start_urls = [f"{SITE}/books/1"]
    rules = (
        Rule(LinkExtractor(restrict_css="li.next")),
        Rule(LinkExtractor(allow="/author/", deny="austen"), "parse_page", {"kind": "author"}),
        Rule(
            LinkExtractor(restrict_xpaths="//a[@class='tag']"),
            callback="parse_page",
            process_links=newest_last,
            process_request="sign",
            follow=True,
        ),
    )

    def sign(self, request, response):
        return None if "t0" in request.url else request.replace(headers={"X-Token": "signed"})

    def parse_start_url(self, response):
        return [{"start": response.url}]

    def parse_page(self, response, kind="tag"):
        meta = response.meta
        yield {"kind": kind, "url": response.url, "text": meta["link_text"], "rule": meta["rule"]}
