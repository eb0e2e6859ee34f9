"""titles.py for Crawlee, with its queue in memory and eight requests at a time like the others."""

import asyncio
import json
import re
import sys
from pathlib import Path

from crawlee import ConcurrencySettings
from crawlee.crawlers import ParselCrawler
from crawlee.storage_clients import MemoryStorageClient

PAGES = [re.compile(r".*\.html")]


async def main(url):
    crawler = ParselCrawler(
        storage_client=MemoryStorageClient(),
        concurrency_settings=ConcurrencySettings(
            min_concurrency=8, desired_concurrency=8, max_concurrency=8
        ),
    )
    with Path("items.jsonl").open("w", encoding="utf-8") as items:

        @crawler.router.default_handler
        async def parse_page(context):
            title = context.selector.css("title::text").get()
            print(json.dumps({"url": context.request.url, "title": title}), file=items)
            await context.enqueue_links(include=PAGES, strategy="same-origin")

        await crawler.run([url])


asyncio.run(main(sys.argv[1]))
