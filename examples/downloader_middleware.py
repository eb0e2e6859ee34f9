"""Downloader middleware that signs requests, and gets a new token when the site rejects the old.

nephila runspider examples/downloader_middleware.py -a start=URL -O pages.jsonl
"""

from urllib.parse import urlsplit

from nephila import Request, Spider


class TokenMiddleware:
    def __init__(self, crawler):
        self.crawler = crawler
        self.tokens = {}

    @classmethod
    def from_crawler(cls, crawler):
        return cls(crawler)

    def process_request(self, request):
        # Returning None lets the request go on. A token goes only to the host that gave it.
        if token := self.tokens.get(urlsplit(request.url).netloc):
            request.headers["Authorization"] = f"Bearer {token}"

    async def process_response(self, request, response):
        if response.status != 401 or request.meta.get("renewed"):
            return response
        asking = Request(response.urljoin("/token"), meta={"renewed": True})
        answer = await self.crawler.engine.download_async(asking)
        if answer.status != 200:
            return response
        self.tokens[urlsplit(request.url).netloc] = answer.text.strip()
        self.crawler.stats.inc_value("token/renewed")
        # Returning a request schedules it in this one's place.
        return request.replace(dont_filter=True, meta={**request.meta, "renewed": True})


class TitlesSpider(Spider):
    name = "titles"
    custom_settings = {"DOWNLOADER_MIDDLEWARES": {TokenMiddleware: 543}}

    def __init__(self, start, **arguments):
        super().__init__(**arguments)
        self.start_urls = [start]
        self.allowed_domains = [urlsplit(start).hostname]

    def parse(self, response):
        yield {"url": response.url, "title": response.css("title::text").get()}
        yield from response.follow_all(css="a")
