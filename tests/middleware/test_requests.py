"""What goes on the wire: default headers, HTTP auth, proxies, and which hosts are asked at all."""

from base64 import b64encode

import pytest

from nephila.exceptions import UsageError
from nephila.http import Request
from nephila.middleware.defaults import UserAgentMiddleware
from nephila.middleware.offsite import OffsiteMiddleware
from nephila.spiders import Spider
from tests.middleware.fetching import fetch, first_loopback, sent
from tests.web import page, redirect

PAGE = page()


def basic(pair):
    return "Basic " + b64encode(pair.encode()).decode()


def test_defaults_yield_to_the_spider_and_the_request(web):
    site = web.site({}, PAGE)
    own = {"user-agent": "Own", "Accept": None}
    result = fetch(
        site.url(),
        then=[Request(site.url("/own"), headers=own, meta={"download_timeout": 3})],
        spider={"user_agent": "Spider", "download_timeout": 7},
        DEFAULT_REQUEST_HEADERS={"Accept": "a/b", "x-Token": "1", "Accept-Language": None},
    )
    first, second = (dict(hit.header_lines) for hit in site.page_hits)
    assert list(first) == ["Host", "Accept", "x-Token", "User-Agent", "Accept-Encoding"]
    assert (first["User-Agent"], second["user-agent"]) == ("Spider", "Own")
    assert "Accept" not in second
    assert [response.meta["download_timeout"] for response in result.responses] == [7, 3]
    assert result.stats["downloader/request_method_count/GET"] == 3
    assert result.stats["downloader/response_status_count/200"] == 2


def test_a_user_agent_subclass_in_the_older_style(web):
    class Rotating(UserAgentMiddleware):
        def __init__(self, user_agent=""):
            self.agents = ["Rotated"]

        def process_request(self, request, spider):
            request.headers.setdefault("User-Agent", self.agents[0])

    site = web.site({}, PAGE)
    fetch(site.url(), DOWNLOADER_MIDDLEWARES={UserAgentMiddleware: None, Rotating: 400})
    assert sent(site, "user-agent") == ["Rotated"]


@pytest.mark.parametrize(
    "options",
    [
        {"HTTPAUTH_USER": "me", "HTTPAUTH_PASS": "密码", "HTTPAUTH_DOMAIN": "A.test"},
        {"spider": {"http_user": "me", "http_pass": "密码", "http_auth_domain": "a.test"}},
    ],
)
def test_http_auth_goes_to_its_domain_alone(web, options):
    site = web.site({}, PAGE)
    first, *rest = (f"http://{host}:{site.port}/" for host in ("a.test", "x.a.test", "xa.test"))
    fetch(first, then=rest, DNS_LOOKUP=first_loopback, **options)
    assert sent(site, "authorization") == [basic("me:密码"), basic("me:密码"), None]


@pytest.mark.parametrize("options", [{"HTTPAUTH_USER": "me"}, {"spider": {"http_user": "me"}}])
def test_http_auth_without_a_domain_is_a_mistake(options):
    with pytest.raises(UsageError, match=r"(?i)http_?auth_domain"):
        fetch(**options)


def test_credentials_in_a_url_serve_robots_txt_too(web):
    site = web.site({}, PAGE)
    fetch(site.url().replace("//", "//me:p%40ss@"))
    assert [hit.headers["authorization"] for hit in site.hits] == [basic("me:p@ss")] * 2


def test_proxy_credentials_move_to_the_header_and_last_through_a_redirect(web):
    proxy = web.site({"http://a.test/": redirect("http://b.test/")}, PAGE)
    request = Request("http://a.test/", meta={"proxy": f"me:p@ss@127.0.0.1:{proxy.port}"})
    [response] = fetch(request, ROBOTSTXT_OBEY=False).responses
    assert proxy.targets == ["http://a.test/", "http://b.test/"]
    assert sent(proxy, "proxy-authorization") == [basic("me:p@ss")] * 2
    assert response.meta["proxy"] == proxy.origin


def test_one_proxys_credentials_do_not_go_to_the_next(web):
    first, second = web.site({}, redirect("/next")), web.site({}, PAGE)

    class Switching:
        def process_request(self, request):
            with_login = first.origin.replace("//", "//me:secret@")
            request.meta["proxy"] = second.origin if "next" in request.url else with_login

    fetch("http://a.test/", DOWNLOADER_MIDDLEWARES={Switching: 543}, ROBOTSTXT_OBEY=False)
    assert sent(first, "proxy-authorization") == [basic("me:secret")]
    assert sent(second, "proxy-authorization") == [None]


@pytest.mark.parametrize("variable", ["http_proxy", "ALL_PROXY"])
def test_the_environments_proxy_is_chosen_again_for_each_hop(web, monkeypatch, variable):
    direct = web.site({"/": redirect("http://b.test/")}, PAGE)
    proxy = web.site({"http://a.test/": redirect(direct.url())}, PAGE)
    monkeypatch.setenv(variable, proxy.origin.replace("//", "//me:secret@"))
    monkeypatch.setenv("no_proxy", "other.test, 127.0.0.1")
    unproxied = Request(f"http://c.test:{direct.port}/c", meta={"proxy": None})
    options = {"DNS_LOOKUP": first_loopback, "DOWNLOAD_ALLOW_PRIVATE_ADDRESSES": True}
    fetch("http://a.test/", then=[unproxied], ROBOTSTXT_OBEY=False, **options)
    assert (proxy.targets, direct.targets) == (["http://a.test/", "http://b.test/"], ["/", "/c"])
    assert sent(proxy, "proxy-authorization") == [basic("me:secret")] * 2
    assert sent(direct, "proxy-authorization") == [None, None]


def test_a_redirect_to_https_leaves_the_http_proxy(web, monkeypatch, tls):
    secure = web.site({}, PAGE, tls=tls.context)
    proxy = web.site({}, redirect(secure.url()))
    monkeypatch.setenv("http_proxy", proxy.origin)
    fetch("http://localhost/", ROBOTSTXT_OBEY=False, **tls.trust)
    assert (proxy.targets, secure.targets) == (["http://localhost/"], ["/"])


@pytest.mark.parametrize(
    ("domains", "url", "followed"),
    [
        (["a.test"], "http://www.A.test.:81/", True),
        (["a.test"], "http://nota.test/", False),
        (["a.test"], "http://a.test.b.test/", False),
        (["a.test"], "http://a.test@b.test/", False),
        ([None, " A.test:8080"], "http://a.test/", True),
        (["https://a.test/docs"], "http://a.test/", True),
        (["中国.test"], "http://xn--fiqs8s.test/", True),
        ("a.test", "http://a.test/", True),
        ([], "http://b.test/", True),
    ],
)
def test_allowed_domains(domains, url, followed):
    spider = Spider("any", allowed_domains=domains)
    assert OffsiteMiddleware(None).should_follow(Request(url), spider) == followed


def test_domains_added_during_a_crawl_count():
    middleware, spider = OffsiteMiddleware(None), Spider("any", allowed_domains=["a.test"])
    assert not middleware.should_follow(Request("http://b.test/"), spider)
    spider.allowed_domains.append("b.test")
    assert middleware.should_follow(Request("http://b.test/"), spider)


def test_offsite_links_and_redirects_are_refused_unless_exempt(web):
    away = web.site({}, PAGE)
    home = web.site({"/": redirect(away.url("/redirected"))})
    result = fetch(
        home.url(),
        away.url("/linked"),
        Request(away.url("/1"), dont_filter=True),
        Request(away.url("/2"), meta={"allow_offsite": True}),
        spider={"allowed_domains": ["127.0.0.2"]},
    )
    assert sorted(away.targets) == ["/1", "/2"]
    assert (result.stats["offsite/filtered"], result.stats["offsite/domains"]) == (2, 1)


@pytest.mark.parametrize(
    ("ranges", "direct"), [("a.test, 127.0.0.0/8", True), ("10.0.0.0/8,::1", False)]
)
def test_no_proxy_takes_address_ranges(web, monkeypatch, ranges, direct):
    proxy, site = web.site({}, PAGE), web.site({}, PAGE)
    monkeypatch.setenv("http_proxy", proxy.origin)
    monkeypatch.setenv("no_proxy", ranges)
    fetch(site.url())
    assert (bool(site.hits), bool(proxy.hits)) == (direct, not direct)
