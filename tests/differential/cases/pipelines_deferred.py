"""Pipelines that return Deferreds: threads, adbapi and inlineCallbacks."""

import os

import scrapy
from scrapy.exceptions import DropItem
from twisted.enterprise import adbapi
from twisted.internet import defer, task, threads

SITE = os.environ["SITE"]


class InThread:
    def process_item(self, item, spider):
        return threads.deferToThread(self.double, item)

    def double(self, item):
        if item["id"] == 11:
            raise DropItem("unlucky")
        return {**item, "double": item["id"] * 2}


class Delayed:
    @defer.inlineCallbacks
    def process_item(self, item, spider):
        from twisted.internet import reactor

        item["late"] = yield task.deferLater(reactor, 0.01, lambda: True)
        return item


class Database:
    def open_spider(self, spider):
        self.pool = adbapi.ConnectionPool(
            "sqlite3", "books.db", check_same_thread=False, cp_min=1, cp_max=1
        )
        return self.pool.runOperation("CREATE TABLE books (id)")

    def process_item(self, item, spider):
        stored = self.pool.runInteraction(self.insert, item)
        return stored.addCallback(lambda _: item)

    def insert(self, cursor, item):
        cursor.execute("INSERT INTO books VALUES (?)", [item["id"]])

    @defer.inlineCallbacks
    def close_spider(self, spider):
        print((yield self.pool.runQuery("SELECT id FROM books ORDER BY id")))
        self.pool.close()


class Books(scrapy.Spider):
    name = "books"
    custom_settings = {"ITEM_PIPELINES": {Database: 300, InThread: 100, Delayed: 200}}
    start_urls = [f"{SITE}/books/1"]

    def parse(self, response):
        for number in response.css("article::attr(data-id)").getall():
            yield {"id": int(number)}
        yield from response.follow_all(css="li.next a")
