"""ItemLoader with processors, filling every kind of item."""

import os
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal

import attrs
import scrapy
from itemadapter import ItemAdapter
from itemloaders.processors import Join, MapCompose, TakeFirst
from scrapy.loader import ItemLoader

SITE = os.environ["SITE"]


class Book(scrapy.Item):
    title = scrapy.Field(input_processor=MapCompose(str.strip, str.upper))
    price = scrapy.Field(serializer=lambda value: f"{value} GBP")
    links = scrapy.Field(output_processor=Join("|"))
    page = scrapy.Field()


@dataclass
class Author:
    name: str | None = None
    seen: date = date(2024, 5, 6)
    works: list = field(default_factory=list)


@attrs.define
class Tag:
    label: str = ""
    weight: Decimal = Decimal("1.50")


class BookLoader(ItemLoader):
    default_item_class = Book
    default_output_processor = TakeFirst()
    page_in = MapCompose(lambda value, loader_context: value + loader_context["suffix"])


class Loaders(scrapy.Spider):
    name = "loaders"
    start_urls = [f"{SITE}/books/1"]

    def parse(self, response):
        for article in response.css("article"):
            loader = BookLoader(selector=article, response=response, suffix="!")
            loader.add_css("title", "h3::text")
            loader.add_xpath("price", "p/text()", MapCompose(float), re=r"[\d.]+")
            loader.nested_css("a").add_xpath("links", "@href")
            loader.add_value("page", response.url)
            book = loader.load_item()
            yield book
        author = ItemLoader(Author(works=[book]), response=response)
        author.add_css("name", "a.author::text")
        yield author.load_item()
        yield Tag("new")
        adapter = ItemAdapter(book)
        yield {
            "fields": sorted(adapter.field_names()),
            "meta": list(adapter.get_field_meta("price")),
        }
