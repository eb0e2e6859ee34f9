"""ImagesPipeline with thumbnails, a minimum size and fields of a project's own."""

import os

import scrapy
from scrapy.pipelines.images import ImagesPipeline

SITE = os.environ["SITE"]


class Covers(ImagesPipeline):
    def item_completed(self, results, item, info):
        item["outcomes"] = [ok for ok, _ in results]
        return super().item_completed(results, item, info)


class Images(scrapy.Spider):
    name = "images"
    start_urls = [f"{SITE}/books/1"]
    custom_settings = {
        "ITEM_PIPELINES": {Covers: 1},
        "IMAGES_STORE": "out",
        "IMAGES_THUMBS": {"small": (30, 30)},
        "IMAGES_MIN_WIDTH": 50,
        "IMAGES_URLS_FIELD": "covers",
        "MEDIA_ALLOW_REDIRECTS": True,
    }

    def parse(self, response):
        paths = ("img/red.png", "img/tiny.png", "files/b.txt", "redirect/301?to=/img/red.png")
        yield {"covers": [f"{SITE}/{path}" for path in paths]}
