"""XMLFeedSpider with each iterator, and the sitemap helpers."""

import os

from scrapy.spiders import XMLFeedSpider
from scrapy.spiders.sitemap import iterloc
from scrapy.utils.sitemap import Sitemap

SITE = os.environ["SITE"]


class News(XMLFeedSpider):
    name = "news"
    start_urls = [f"{SITE}/feed.xml"]
    namespaces = [("g", "urn:g")]
    itertag = "item"

    def parse_node(self, response, node):
        yield {
            "title": node.xpath("title/text()").get(),
            "price": node.xpath("g:price/text()").get(),
        }
        yield response.follow("/books.xml", self.parse_map)

    def parse_map(self, response):
        sitemap = Sitemap(response.body)
        yield {
            "type": sitemap.type,
            "urls": list(iterloc(sitemap)),
            "class": type(response).__name__,
        }
        response.selector.remove_namespaces()
        yield {"dates": response.xpath("//lastmod/text()").getall()}
