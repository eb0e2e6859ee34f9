"""Spider middleware that gives each item the trail of page titles that led to it.

nephila runspider examples/spider_middleware.py -a start=URL -O pages.jsonl
"""

from urllib.parse import urlsplit

from nephila import Request, Spider


class TrailMiddleware:
    def process_spider_output(self, response, result):
        trail = response.meta.get("trail", [])
        onward = [*trail, response.css("title::text").get()]
        for output in result:
            if isinstance(output, Request):
                output.meta["trail"] = onward
            else:
                output["trail"] = trail
            yield output

    def process_spider_exception(self, response, exception):
        # Returning output handles the exception; None would pass it on.
        trail = response.meta.get("trail", [])
        return [{"url": response.url, "error": str(exception), "trail": trail}]


class HeadingsSpider(Spider):
    name = "headings"
    custom_settings = {"SPIDER_MIDDLEWARES": {TrailMiddleware: 543}}

    def __init__(self, start, **arguments):
        super().__init__(**arguments)
        self.start_urls = [start]
        self.allowed_domains = [urlsplit(start).hostname]

    def parse(self, response):
        yield {"url": response.url, "heading": response.css("h1::text").get()}
        yield from response.follow_all(css="a")
