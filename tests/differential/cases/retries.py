"""Retries by the built-in, by a subclass of it and by a callback."""

import os

import scrapy
from scrapy.downloadermiddlewares.retry import RetryMiddleware, get_retry_request
from scrapy.utils.response import response_status_message

SITE = os.environ["SITE"]
OTHER = os.environ["OTHER"]


class RetryCaptchas(RetryMiddleware):
    def __init__(self, settings):
        super().__init__(settings)
        self.token = settings.get("TOKEN")

    def process_response(self, request, response):
        if b"captcha" in response.body:
            request.headers["X-Token"] = self.token
            return self._retry(request, response_status_message(response.status)) or response
        return super().process_response(request, response)


class Retries(scrapy.Spider):
    name = "retries"
    custom_settings = {
        "TOKEN": "solved",
        "HTTPERROR_ALLOWED_CODES": [500],
        "DOWNLOADER_MIDDLEWARES": {
            "scrapy.downloadermiddlewares.retry.RetryMiddleware": None,
            RetryCaptchas: 550,
        },
    }

    async def start(self):
        yield scrapy.Request(f"{SITE}/flaky/1")
        yield scrapy.Request(f"{SITE}/flaky/9", meta={"max_retry_times": 1})
        yield scrapy.Request(f"{OTHER}/flaky/8", meta={"dont_retry": True})
        yield scrapy.Request(f"{OTHER}/captcha")
        yield scrapy.Request(f"{OTHER}/echo/empty", self.unsatisfied)

    def parse(self, response):
        tries, priority = response.meta.get("retry_times"), response.request.priority
        yield {"url": response.url, "status": response.status, "tries": tries, "priority": priority}

    def unsatisfied(self, response):
        again = get_retry_request(response.request, spider=self, reason="empty")
        yield again or {"gave_up": response.meta["retry_times"]}
