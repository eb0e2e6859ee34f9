"""FilesPipeline as it comes and as a subclass, with a large file and a missing one."""

import os

import scrapy
from scrapy.exceptions import DropItem
from scrapy.pipelines.files import FilesPipeline

SITE = os.environ["SITE"]
OTHER = os.environ["OTHER"]


class Named(FilesPipeline):
    def get_media_requests(self, item, info):
        for url in item.get("documents", ()):
            yield scrapy.Request(url, meta={"folder": info.spider.name}, headers={"X-Token": "m"})

    def file_path(self, request, response=None, info=None, *, item=None):
        return f"{request.meta['folder']}/{item['id']}-{request.url.rpartition('/')[2]}"

    def item_completed(self, results, item, info):
        item["stored"] = [result["path"] if ok else None for ok, result in results]
        if results and not any(item["stored"]):
            raise DropItem("no documents")
        return item


class Files(scrapy.Spider):
    name = "files"
    start_urls = [f"{SITE}/books/1"]
    custom_settings = {
        "FILES_STORE": "out",
        "ITEM_PIPELINES": {"scrapy.pipelines.files.FilesPipeline": 1, Named: 2},
    }

    def parse(self, response):
        names = ("a.pdf", "large.bin", "gone.pdf")
        yield {"id": 1, "file_urls": [f"{SITE}/files/{name}" for name in names]}
        yield {
            "id": 2,
            "file_urls": [f"{SITE}/files/a.pdf", f"{SITE}/redirect/302?to=/files/b.txt"],
        }
        yield {"id": 3, "documents": [f"{OTHER}/files/b.txt", f"{OTHER}/files/none"]}
        yield {"id": 4, "documents": [f"{OTHER}/files/nothing"]}
