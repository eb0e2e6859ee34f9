"""Prints, as JSON, what each expression in a file gives or raises."""

import copy
import json
import pickle
import re
import sys
from pathlib import Path

from scrapy import Field, Item, Selector, http
from scrapy.link import Link
from scrapy.linkextractors import LinkExtractor
from scrapy.loader import ItemLoader
from scrapy.settings import BaseSettings, Settings
from scrapy.utils.request import fingerprint, request_from_dict
from scrapy.utils.response import get_base_url, get_meta_refresh

URL = "http://a.example/d/p?x=1#f"


class Book(Item):
    title = Field(serializer=str)
    tags = Field()


class Novel(Book):
    hero = Field()
    title = Field(required=True)


def html(markup, encoding="utf-8"):
    return http.HtmlResponse(URL, body=markup.encode(encoding), encoding=encoding)


def links(markup, **options):
    found = LinkExtractor(**options).extract_links(html(markup))
    return [(link.url, link.text, link.fragment, link.nofollow) for link in found]


def urls(*hrefs, **options):
    return [link[0] for link in links("".join(f'<a href="{h}">t</a>' for h in hrefs), **options)]


def sent(request):
    return request.method, request.url, request.body, sorted(request.headers.items())


def form(markup, **options):
    return sent(http.FormRequest.from_response(html(markup), **options))


def after(value, statement):
    exec(statement, {"it": value})
    return value


def outcome(expression, names):
    try:
        return repr(eval(expression, names))
    except Exception as error:
        inner = re.compile(r"(scrapy|nephila)\.(?!exceptions)")
        public = (kind for kind in type(error).__mro__ if not inner.match(kind.__module__))
        return f"raises {next(public).__name__}"


if __name__ == "__main__":
    tools = [Selector, Link, ItemLoader, BaseSettings, Settings, copy, pickle, re]
    tools += [fingerprint, request_from_dict, get_base_url, get_meta_refresh]
    names = {**{name: getattr(http, name) for name in dir(http)}, **globals()}
    lines = Path(sys.argv[1]).read_text("utf-8").splitlines()
    print(json.dumps({line: outcome(line, names) for line in lines if line and line[0] != "#"}))
