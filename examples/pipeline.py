"""An item pipeline that keeps articles in SQLite, after ExtractPipeline has found their text.

nephila runspider examples/pipeline.py -a start=URL -s ARTICLES_DB=articles.sqlite --dir crawl
"""

import sqlite3
from urllib.parse import urlsplit

from nephila import DropItem, Spider
from nephila.pipelines import ExtractPipeline


class SqlitePipeline:
    def __init__(self, path):
        self.path = path

    @classmethod
    def from_crawler(cls, crawler):
        return cls(crawler.settings.get("ARTICLES_DB", "articles.sqlite"))

    def open_spider(self):
        self.db = sqlite3.connect(self.path)
        self.db.execute("CREATE TABLE IF NOT EXISTS articles (url PRIMARY KEY, title, text)")

    def process_item(self, item):
        if len(item.get("text", "")) < 100:
            raise DropItem("too short to be an article", log_level="DEBUG")
        # A resumed crawl may give a page again, so a row replaces any with its URL.
        self.db.execute("INSERT OR REPLACE INTO articles VALUES (:url, :title, :text)", item)
        return item

    def flush(self):
        # Called before each commit of the crawl, so a kill loses no row.
        self.db.commit()

    def close_spider(self):
        self.db.close()


class ArticlesSpider(Spider):
    name = "articles"
    custom_settings = {"ITEM_PIPELINES": {ExtractPipeline: 100, SqlitePipeline: 500}}

    def __init__(self, start, **arguments):
        super().__init__(**arguments)
        self.start_urls = [start]
        self.allowed_domains = [urlsplit(start).hostname]

    def parse(self, response):
        yield {"url": response.url, "html": response.text}
        yield from response.follow_all(css="a")
