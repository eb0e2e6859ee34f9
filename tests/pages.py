"""A site of articles that can be edited between crawls, and answers conditional requests."""

import hashlib
import random

from tests.web import NOT_FOUND, reply


def prose(seed, words=80):
    rng = random.Random(seed)
    made = ("".join(rng.choices("aeioubdklmnprst", k=rng.randint(3, 8))) for _ in range(words))
    return " ".join(made).capitalize() + "."


def article(name, *links, text=None, head=""):
    anchors = "".join(f'<a href="{link}">to {link}</a> ' for link in links)
    body = f"<nav>{anchors}</nav><main><h1>Page {name}</h1><p>{text or prose(name)}</p></main>"
    return f"<!doctype html><head><title>Page {name}</title>{head}</head><body>{body}</body>"


def serve(web, links, validators=True):
    """`links` maps a path to those it links to. Edit the site's `pages` to change it."""

    def answer(hit):
        if (html := site.pages.get(hit.target)) is None:
            return NOT_FOUND
        etag = f'"{hashlib.md5(html.encode()).hexdigest()}"'
        if validators and hit.headers.get("if-none-match") == etag:
            return reply("", status=304)
        site.downloaded.append(hit.target)
        return reply(html, *[f"ETag: {etag}"] * validators)

    site = web.site({}, answer)
    site.pages = {path: article(path, *targets) for path, targets in links.items()}
    site.downloaded = []
    return site
