import os

import scrapy

from ..items import Book


class BooksSpider(scrapy.Spider):
    name = "books"
    start_urls = [os.environ["SITE"] + "/books/1"]
    custom_settings = {"CURRENCY": "EUR", "USER_AGENT": "books/2.0"}

    def parse(self, response):
        for article in response.css("article"):
            yield Book(title=article.css("h3::text").get(), price=article.css("p::text").get())
