"""Logging in with a form, and forms built by hand."""

import os

import scrapy
from scrapy.http.request.form import FormRequest

SITE = os.environ["SITE"]


class Forms(scrapy.Spider):
    name = "forms"
    start_urls = [f"{SITE}/login"]

    def parse(self, response):
        yield FormRequest.from_response(
            response,
            formid="login",
            formdata={"user": "安 n", "password": "a&b=c", "keep": None},
            clickdata={"value": "Join"},
            callback=self.logged_in,
        )

    def logged_in(self, response):
        yield from self.echo(response)
        yield FormRequest(f"{SITE}/echo/post", self.echo, formdata={"a": ["1", "2"], "b": "é"})
        yield FormRequest(f"{SITE}/echo/get", self.echo, method="GET", formdata=[("q", "x y")])
        yield scrapy.Request(f"{SITE}/login", self.search, dont_filter=True)

    def search(self, response):
        yield FormRequest.from_response(
            response, formname="search", formdata={"q": "new"}, callback=self.echo
        )

    def echo(self, response):
        yield {"url": response.url, **response.json()}
