"""What an errback is given for each kind of failure."""

import os

import scrapy
from scrapy import exceptions
from scrapy.spidermiddlewares.httperror import HttpError

SITE = os.environ["SITE"]


KINDS = (
    HttpError,
    exceptions.DownloadConnectionRefusedError,
    exceptions.DownloadTimeoutError,
    exceptions.DownloadCancelledError,
    exceptions.ResponseDataLossError,
    exceptions.NotSupported,
)


class Failures(scrapy.Spider):
    name = "failures"
    handle_httpstatus_list = [410]
    custom_settings = {"RETRY_ENABLED": False}

    async def start(self):
        for url, meta in [
            (f"{SITE}/status/404", {}),
            (f"{SITE}/status/410", {}),
            (f"{SITE}/status/403", {"handle_httpstatus_all": True}),
            (f"{SITE}/slow", {"download_timeout": 0.7}),
            (f"{SITE}/books/1", {"download_maxsize": 100}),
            (f"{SITE}/cut", {}),
            (f"{SITE}/cut?tolerated", {"download_fail_on_dataloss": False}),
            (os.environ["CLOSED"], {}),
        ]:
            yield scrapy.Request(url, errback=self.failed, meta=meta, cb_kwargs={"asked": url})
        yield scrapy.Request(f"{SITE}/status/400")

    def parse(self, response, asked):
        yield {"asked": asked, "status": response.status, "flags": response.flags}

    def failed(self, failure):
        kind = failure.check(*KINDS)
        yield {"asked": failure.request.cb_kwargs["asked"], "kind": kind and kind.__name__}
        if kind is HttpError:
            url = failure.value.response.urljoin("/echo/instead")
            yield scrapy.Request(url, cb_kwargs={"asked": "instead"})
