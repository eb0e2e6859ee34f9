from scrapy import signals


class Signing:
    @classmethod
    def from_crawler(cls, crawler):
        middleware = cls()
        crawler.signals.connect(middleware.spider_opened, signal=signals.spider_opened)
        return middleware

    def spider_opened(self, spider):
        self.token = f"{spider.settings.get('BOT_NAME')}/{spider.name}"

    def process_request(self, request, spider):
        request.headers["X-Token"] = self.token
