"""Offsite, depth, URL length and robots.txt, and the keys that lift them."""

import os

import scrapy

SITE = os.environ["SITE"]
OTHER = os.environ["OTHER"]


class Limits(scrapy.Spider):
    name = "limits"
    allowed_domains = ["127.0.0.1"]
    start_urls = [f"{SITE}/books/1", f"{SITE}/chain/0"]
    custom_settings = {"DEPTH_LIMIT": 2, "DEPTH_STATS_VERBOSE": True, "URLLENGTH_LIMIT": 90}

    def parse(self, response):
        yield {"url": response.url, "depth": response.meta.get("depth")}
        if "chain" in response.url:
            yield response.follow(response.css("a")[0])
        elif "books" in response.url:
            yield response.follow("/author/austen")
            yield response.follow(
                "/author/austen?anyway", self.leaf, meta={"dont_obey_robotstxt": True}
            )
            yield response.follow("/echo/" + "x" * 90)
            yield response.follow(f"{OTHER}/echo/offsite")
            yield response.follow(f"/redirect/302?to={OTHER}/echo/redirected")
            free = {"dont_obey_robotstxt": True}
            yield response.follow(
                f"{OTHER}/echo/a", self.leaf, meta={"allow_offsite": True, **free}
            )
            yield response.follow(f"{OTHER}/echo/b", self.leaf, meta=free, dont_filter=True)
            for policy in ("no-referrer", "origin"):
                yield response.follow(
                    f"/echo/{policy}", self.leaf, meta={"referrer_policy": policy}
                )

    def leaf(self, response):
        yield {"leaf": response.url}
