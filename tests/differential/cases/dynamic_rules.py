"""Rules and settings made at run time, a timer, and a pipeline that ends the crawl."""

import os
from pathlib import Path

from scrapy import signals
from scrapy.linkextractors import LinkExtractor
from scrapy.pipelines.files import FilesPipeline
from scrapy.spiders import CrawlSpider, Rule
from twisted.internet import task

SITE = os.environ["SITE"]


class Ticker:
    @classmethod
    def from_crawler(cls, crawler):
        ticker = cls()
        ticker.loop = task.LoopingCall(crawler.stats.set_value, "own/ticked", True)
        crawler.signals.connect(ticker.opened, signals.spider_opened)
        crawler.signals.connect(ticker.loop.stop, signals.spider_closed)
        return ticker

    def opened(self):
        self.loop.start(60)


class Documents(FilesPipeline):
    def __init__(self, store_uri, *args, crawler, **kwargs):
        super().__init__(store_uri, *args, crawler=crawler, **kwargs)
        self.prefix = crawler.settings["PREFIX"]

    def file_path(self, request, response=None, info=None, *, item=None):
        return self.prefix + super().file_path(request, response, info, item=item)


class Last:
    def process_item(self, item, spider):
        print(spider.state, Path(spider.settings["FILES_STORE"]).name)
        spider.crawler.engine.close_spider(spider, "found")
        return item


class Dynamic(CrawlSpider):
    name = "dynamic"

    def __init__(self, wanted, **kwargs):
        super().__init__(**kwargs)
        self.start_urls = [f"{SITE}/books/1"]
        self.rules = [Rule(LinkExtractor(allow=wanted), callback=self.parse_author)]
        self._compile_rules()

    @classmethod
    def from_crawler(cls, crawler, *args, **kwargs):
        spider = super().from_crawler(crawler, *args, **kwargs)
        own = {
            "EXTENSIONS": {Ticker: 1},
            "ITEM_PIPELINES": {Documents: 1, Last: 2},
            "FILES_STORE": Path("out").absolute(),
            "PREFIX": f"{kwargs['wanted']}/",
            "JOBDIR": "job",
        }
        spider.settings.setdict(own, priority="spider")
        return spider

    def _requests_to_follow(self, response):
        for request in super()._requests_to_follow(response):
            yield request.replace(headers={"X-Token": "followed"})

    def _build_request(self, rule_index, link):
        request = super()._build_request(rule_index, link)
        request.meta["built"] = True
        return request

    def parse_author(self, response):
        self.state["authors"] = self.state.get("authors", 0) + 1
        yield {"built": response.meta["built"], "file_urls": [f"{SITE}/files/b.txt"]}
