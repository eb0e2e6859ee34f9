"""Each kind of redirect, and the ways to stop one."""

import os

import scrapy
from scrapy.exceptions import IgnoreRequest

SITE = os.environ["SITE"]
OTHER = os.environ["OTHER"]


class Redirects(scrapy.Spider):
    name = "redirects"

    async def start(self):
        for code in (301, 302, 303, 307, 308):
            url = f"{SITE}/redirect/{code}?to=/echo/{code}"
            yield scrapy.Request(url, method="POST", body="a=1", headers={"Content-Type": "a/b"})
        secrets = {"Authorization": "Bearer x", "X-Token": "t"}
        yield scrapy.Request(f"{SITE}/redirect/302?to={OTHER}/echo/away", headers=secrets)
        yield scrapy.Request(f"{SITE}/redirect/301?to=/redirect/302?to=/echo/twice#part")
        yield scrapy.Request(f"{SITE}/refresh")
        meta = {"dont_redirect": True, "handle_httpstatus_list": [302]}
        yield scrapy.Request(f"{SITE}/redirect/302?to=/echo/never", meta=meta)
        yield scrapy.Request(f"{SITE}/loop/a", dont_filter=True, errback=self.failed)

    def parse(self, response):
        keys = ("redirect_urls", "redirect_reasons", "redirect_times")
        yield {
            "url": response.url,
            "status": response.status,
            "method": response.request.method,
            "priority": response.request.priority,
            **{key: response.meta.get(key) for key in keys},
        }

    def failed(self, failure):
        yield {"ignored": bool(failure.check(IgnoreRequest))}
