"""One item filled across pages through meta, with the requests kept in a JOBDIR or not."""

import os

import scrapy

SITE = os.environ["SITE"]


class Book(scrapy.Item):
    title = scrapy.Field()
    author = scrapy.Field()
    meta_keys = scrapy.Field()


class Details(scrapy.Spider):
    name = "details"
    start_urls = [f"{SITE}/books/1"]

    def parse(self, response):
        for article in response.css("article"):
            item = Book(title=article.css("h3::text").get())
            request = response.follow(article.css("a.author")[0], callback=self.author)
            request.meta["item"] = item
            yield request
        yield response.follow("/echo/x", lambda page, n=7: {"lambda": n})

    def author(self, response):
        item = response.meta["item"]
        item["author"] = response.xpath("string(//title)").extract()[0]
        yield response.follow(f"/tag?name={len(item['author'])}", self.last, meta=response.meta)

    def last(self, response):
        item = response.meta["item"]
        item["meta_keys"] = sorted(key for key in response.meta if not key.startswith("_"))
        return item
