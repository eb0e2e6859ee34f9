import os

from scrapy.spiders import Request, Spider


class Base(Spider):
    def parse(self, response):
        yield {"name": response.css("title::text").get()}


class AuthorsSpider(Base):
    name = "authors"
    who = "austen"

    async def start(self):
        yield Request(f"{os.environ['SITE']}/author/{self.who}")
