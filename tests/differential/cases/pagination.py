"""Selectors, following links in every way, and spider arguments."""

import os

import scrapy

SITE = os.environ["SITE"]


class Books(scrapy.Spider):
    name = "books"
    start_urls = [f"{SITE}/books/1"]

    def __init__(self, currency=None, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.currency = currency

    def parse(self, response):
        for book in response.xpath("//article"):
            yield {
                "id": book.attrib["data-id"],
                "title": book.css("h3::text").extract_first().strip(),
                "price": book.css(".price::text").re_first(r"[\d.]+") + self.currency,
                "links": book.xpath("./a/@href").extract(),
                "shelf": self.shelf,
            }
        yield from response.follow_all(css="a.author", callback=self.parse_title)
        for href in response.css("a.tag::attr(href)"):
            yield response.follow(href, self.parse_title, cb_kwargs={"kind": "tag"})
        if onward := response.css("li.next a::attr(href)").get():
            yield scrapy.Request(response.urljoin(onward))

    def parse_title(self, response, kind="author"):
        title = scrapy.Selector(response).css("title::text").get()
        return {"kind": kind, "title": title, "url": response.url, "depth": response.meta["depth"]}
