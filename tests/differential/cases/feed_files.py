"""FEEDS in every format, with options, batches and exporters of a project's own."""

import os
from pathlib import Path

import scrapy
from scrapy.exporters import BaseItemExporter, CsvItemExporter, JsonItemExporter
from scrapy.utils.python import to_bytes

SITE = os.environ["SITE"]


class Book(scrapy.Item):
    title = scrapy.Field()
    price = scrapy.Field(serializer=lambda value: f"£{value}")
    tags = scrapy.Field()


class Tabs(CsvItemExporter):
    def __init__(self, *args, **kwargs):
        kwargs["delimiter"] = "\t"
        super().__init__(*args, **kwargs)


class Titles(BaseItemExporter):
    def __init__(self, file, **kwargs):
        super().__init__(dont_fail=True, **kwargs)
        self.file = file

    def export_item(self, item):
        self.file.write(to_bytes(item["title"] + "\n"))

    def finish_exporting(self):
        self.file.write(b"end\n")


class Exporting:
    def open_spider(self, spider):
        self.file = Path("out/own.json").open("wb")  # noqa: SIM115
        self.exporter = JsonItemExporter(self.file, encoding="utf-8", ensure_ascii=False)
        self.exporter.start_exporting()

    def process_item(self, item, spider):
        self.exporter.export_item(item)
        return item

    def close_spider(self, spider):
        self.exporter.finish_exporting()
        self.file.close()


class Feeds(scrapy.Spider):
    name = "feeds"
    start_urls = [f"{SITE}/books/1"]
    shelf = "top"

    @classmethod
    def update_settings(cls, settings):
        feeds = {
            "items.jsonl": {"format": "jsonlines"},
            "out/%(name)s-%(shelf)s.json": {"format": "json"},
            "out/indented.json": {"format": "json", "indent": 2, "fields": ["price", "title"]},
            "out/books.csv": {"format": "csv", "fields": {"title": "书名", "tags": "Tags"}},
            Path("out/books.xml"): {
                "format": "xml",
                "item_export_kwargs": {"item_element": "book"},
            },
            "out/part-%(batch_id)02d.jl": {"format": "jl", "batch_item_count": 2},
            "out/gbk.tsv": {"format": "tabs", "encoding": "gb18030", "item_classes": [Book]},
            "out/titles.txt": {"format": "titles"},
        }
        settings.set("FEEDS", feeds, priority="spider")
        settings.set("FEED_EXPORTERS", {"tabs": Tabs, "titles": Titles}, priority="spider")
        settings.set("ITEM_PIPELINES", {Exporting: 1}, priority="spider")

    def parse(self, response):
        for price, name in enumerate(response.css("a.author::text").getall()):
            yield Book(title=f'{name}, "<&>"', price=price, tags=["a", "b"])
