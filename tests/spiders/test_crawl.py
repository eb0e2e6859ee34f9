import asyncio

import pytest

from nephila import CrawlSpider, LinkExtractor, Request, Rule
from nephila.exceptions import UsageError
from tests.crawling import run
from tests.web import page

ALL_LINKS = 9


@pytest.fixture
def site(web):
    return web.site(
        {
            "/": page("home", "/list", "/item/1"),
            "/list": page("list", "/item/1", "/item/2", "/item/gone", "/list"),
            "/item/1": page("one", "/hidden", "/list"),
            "/item/2": page("two", "/item/1"),
            "/hidden": page("hidden"),
        }
    )


class Shop(CrawlSpider):
    name = "shop"
    rules = [
        Rule(LinkExtractor(allow="/item/"), "item", {"kind": "goods"}, errback="failed"),
        Rule(LinkExtractor()),
    ]

    def item(self, response, kind="page"):
        return {kind: response.css("title::text").get()}

    def failed(self, failure):
        yield {"failed": failure.value.response.status}


def values(spider, site, settings=None):
    result = run(spider, settings, start_urls=[site.url()])
    assert "spider_exceptions/count" not in result.stats
    return sorted(str(value) for item in result.items for value in item.values())


@pytest.mark.parametrize("stored", [False, True])
def test_each_link_goes_by_its_first_rule(site, stored, tmp_path):
    result = run(Shop, {"JOBDIR": tmp_path / "crawl" if stored else None}, start_urls=[site.url()])
    assert sorted(result.items, key=str) == [{"failed": 404}, {"goods": "one"}, {"goods": "two"}]
    assert "/hidden" not in site.targets
    assert result.stats["dupefilter/filtered"] == 2
    assert result.stats.get("scheduler/enqueued/disk") == (5 if stored else None)


def test_parse_may_be_a_callback_and_is_not_used_for_the_start(site):
    class Parsing(Shop):
        rules = [Rule(callback="parse", follow=True)]
        parse = Shop.item

    assert values(Parsing, site) == ["hidden", "list", "one", "two"]


async def coroutine(self, response, kind="page"):
    await asyncio.sleep(0)
    return [Shop.item(self, response)]


async def generator(self, response, kind="page"):
    yield Shop.item(self, response)


@pytest.mark.parametrize("callback", [coroutine, generator])
def test_async_callbacks_and_process_results(site, callback):
    class Waiting(Shop):
        item = parse_start_url = callback

        def process_results(self, response, results):
            return [{"page": result["page"].upper()} for result in results]

    assert values(Waiting, site) == ["404", "HOME", "ONE", "TWO"]


def test_following_can_be_turned_off(site):
    assert values(Shop, site, {"CRAWLSPIDER_FOLLOW_LINKS": False}) == []
    assert site.targets == ["/"]


def test_hooks_may_drop_links_and_requests(site):
    class Choosy(Shop):
        rules = [Rule(None, "item", follow=True, process_links="links", process_request="request")]

        def links(self, links):
            return [link for link in links if "hidden" not in link.text]

        def request(self, request, response):
            return None if request.meta["link_text"] == "/item/2" else request

    assert values(Choosy, site) == ["list", "one"]


def watchers(seen):
    def note(value):
        seen.append(value)
        return value

    class Extractor(LinkExtractor):
        def extract_links(self, response):
            return list(map(note, super().extract_links(response)))

    def _requests_to_follow(self, response):
        return map(note, CrawlSpider._requests_to_follow(self, response))

    def _build_request(self, rule, link):
        return note(CrawlSpider._build_request(self, rule, link))

    async def own_callback(self, response):
        async for request in self._parse(response):
            yield note(request).replace(callback=self.own_callback)

    def start_requests(self):
        yield Request(self.start_urls[0], self.own_callback)

    return {
        "process_links": {"rules": [Rule(process_links=lambda links: list(map(note, links)))]},
        "process_request": {"rules": [Rule(process_request=lambda request, _: note(request))]},
        "extractor": {"rules": [Rule(Extractor())]},
        "_requests_to_follow": {"_requests_to_follow": _requests_to_follow},
        "_build_request": {"_build_request": _build_request},
        "caller": {"own_callback": own_callback, "start_requests": start_requests},
    }


@pytest.mark.parametrize("watcher", list(watchers([])))
def test_a_users_code_sees_repeated_links(site, watcher):
    seen = []
    values(type("Watching", (Shop,), {"rules": [Rule()]} | watchers(seen)[watcher]), site)
    assert len(seen) == ALL_LINKS


def test_a_repeat_does_not_fall_to_a_later_rule(site):
    seen = []

    class Later(Shop):
        rules = [
            Rule(LinkExtractor(allow="item|list")),
            Rule(process_links=lambda x: seen.extend(x) or x),
        ]

    values(Later, site)
    assert [link.text for link in seen] == ["/hidden"]


def test_a_misspelt_method_is_named(caplog):
    class Misspelt(Shop):
        rules = [Rule(callback="itme"), Rule(process_links="lnks")]

    with pytest.raises(UsageError, match="'lnks', but Misspelt has no such method"):
        Misspelt()
    assert "'itme'" in caplog.text
