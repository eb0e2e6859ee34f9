"""Built-ins subclassed with the signatures of earlier Scrapy versions."""

import os

import scrapy
from scrapy.downloadermiddlewares.retry import RetryMiddleware
from scrapy.dupefilters import RFPDupeFilter
from scrapy.http import HtmlResponse
from scrapy.loader import ItemLoader
from scrapy.loader.processors import TakeFirst
from scrapy.pipelines.files import FilesPipeline
from scrapy.statscollectors import StatsCollector
from twisted.internet import defer

SITE = os.environ["SITE"]


class SeenUrls(RFPDupeFilter):
    def __init__(self, path=None):
        self.urls = set()
        RFPDupeFilter.__init__(self, path)

    def request_seen(self, request):
        seen = request.url.lower() in self.urls
        self.urls.add(request.url.lower())
        return seen


class Retry(RetryMiddleware):
    def process_response(self, request, response, spider):
        if b"captcha" in response.body:
            request.headers["X-Token"] = "solved"
            return self._retry(request, "captcha", spider) or response
        return super().process_response(request, response, spider)

    def process_exception(self, request, exception, spider):
        if isinstance(exception, self.EXCEPTIONS_TO_RETRY):
            return self._retry(request, exception, spider)
        return None


class Stats(StatsCollector):
    def _persist_stats(self, stats, spider):
        print(spider.name, stats["item_scraped_count"])


class Documents(FilesPipeline):
    def file_path(self, request, response=None, info=None):
        return request.url.rpartition("/")[2]


class Memo:
    def __init__(self, settings, crawler=None):
        pass

    def download_request(self, request, spider):
        return defer.succeed(HtmlResponse(request.url, body=b"<title>memo</title>"))


class Loader(ItemLoader):
    default_output_processor = TakeFirst()


class Legacy(scrapy.Spider):
    name = "legacy"
    http_user, http_pass, http_auth_domain = "ann", "s3cret", "127.0.0.1"
    custom_settings = {
        "DUPEFILTER_CLASS": SeenUrls,
        "STATS_CLASS": Stats,
        "DOWNLOAD_HANDLERS": {"memo": Memo},
        "DOWNLOADER_MIDDLEWARES": {Retry: 551},
        "SPIDER_MIDDLEWARES": {"scrapy.spidermiddlewares.offsite.OffsiteMiddleware": None},
        "ITEM_PIPELINES": {Documents: 1},
        "FILES_STORE": "out",
    }

    def start_requests(self):
        for url in (f"{SITE}/private", f"{SITE}/PRIVATE", f"{SITE}/captcha", "memo://a"):
            yield scrapy.Request(url)

    def parse(self, response):
        loader = Loader({}, response=response)
        loader.add_css("title", "title::text")
        if response.url.endswith("private"):
            self.crawler.engine.crawl(scrapy.Request(f"{SITE}/author/austen"), self)
            return {**loader.load_item(), "file_urls": [f"{SITE}/files/b.txt"]}
        return loader.load_item()
