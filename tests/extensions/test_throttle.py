import time

import pytest

from nephila.exceptions import UsageError
from nephila.extensions.throttle import OwnWork, next_delay
from tests.middleware.fetching import fetch, gaps
from tests.web import page

ON = {"AUTOTHROTTLE_ENABLED": True, "AUTOTHROTTLE_START_DELAY": 0, "ROBOTSTXT_OBEY": False}


@pytest.mark.parametrize(
    ("delay", "latency", "status", "expected"),
    [(0, 2, 200, 1), (3, 2, 200, 2), (3, 2, 404, 3), (0, 2, 503, 1), (0.004, 0.004, 200, 0)],
)
def test_next_delay_for_two_at_a_time(delay, latency, status, expected):
    assert next_delay(delay, latency, status, target_concurrency=2) == expected


@pytest.mark.parametrize(
    ("share", "latency", "ours"), [(0, 0.2, 0), (0.5, 0.2, 0.1), (1, 0.2, 0.2), (1, 3, 0.25)]
)
def test_our_own_share_of_a_latency(share, latency, ours):
    work = OwnWork()
    work.within(0, now=0, cpu_time=0)
    assert work.within(latency, now=4, cpu_time=4 * share) == ours


def test_a_slow_server_is_asked_about_one_at_a_time(web):
    def slowly(hit):
        time.sleep(0.1)
        return page()

    site = web.site({}, slowly)
    fetch(*(site.url(f"/{n}") for n in range(8)), CONCURRENT_REQUESTS_PER_DOMAIN=3, **ON)
    assert min(gaps(site.hits)[3:]) > 0.04


@pytest.mark.parametrize(
    ("settings", "least"),
    [({"AUTOTHROTTLE_START_DELAY": 0.2}, 0.04), ({"DOWNLOAD_DELAY": 0.1}, 0.06)],
)
def test_the_start_delay_comes_down_by_halves_and_download_delay_is_a_floor(web, settings, least):
    site = web.site({}, page())
    fetch(*(site.url(f"/{n}") for n in range(3)), **{**ON, **settings})
    assert min(gaps(site.hits)) > least


def test_a_target_of_zero_is_a_mistake():
    with pytest.raises(UsageError, match="AUTOTHROTTLE_TARGET_CONCURRENCY"):
        fetch(AUTOTHROTTLE_TARGET_CONCURRENCY=0, **ON)
