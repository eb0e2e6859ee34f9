"""A spider with nothing to do."""

import scrapy


class Empty(scrapy.Spider):
    name = "empty"
