"""The site that trial_spider crawls, and the checks on what the crawl leaves."""

import csv
import json
import subprocess
import time
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from tests.crawling import COMMAND
from tests.web import page, redirect, reply

PAGES = 60
SPIDER = Path(__file__).with_name("trial_spider.py")
FEEDS = ["-o", "a.jsonl", "-O", "b.json", "-o", "c.csv", "-o", "d.xml"]


def serve(web):
    def answer(hit):
        time.sleep(0.005)
        _, kind, *rest = hit.target.split("/")
        if kind == "login":
            return reply("", "Set-Cookie: id=7; Path=/")
        number = int(rest[0])
        if kind == "moved":
            return redirect(f"/landed/{number}")
        if kind == "flaky" and site.targets.count(hit.target) == 1:
            return reply("", status=500)
        if kind != "tree":
            return page()
        links = [f"/tree/{n}" for n in range(3 * number + 1, min(3 * number + 4, PAGES))]
        links += [f"/{('moved', 'flaky', 'lambda')[number % 3]}/{number}", "/tree/0"]
        return page("", *links, text=hit.headers.get("cookie"))

    site = web.site({}, answer)
    return site


def command(site):
    settings = ["-s", "BACKOFF_ENABLED=False", "-s", "ARCHIVE_RESPONSES=True"]
    arguments = ["--dir", "job", "-a", f"origin={site.origin}", *settings, *FEEDS]
    return [*COMMAND, "runspider", str(SPIDER), *arguments]


def interrupt(words, folder, site, requests, how=subprocess.Popen.kill, pause=0.0):
    """Run until the site has had that many more requests, or the crawl ends."""
    goal = len(site.hits) + requests
    with subprocess.Popen(words, cwd=folder, stderr=subprocess.DEVNULL) as process:
        deadline = time.monotonic() + 60
        while len(site.hits) < goal and process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.001)
        time.sleep(pause)
        how(process)
    return process.returncode


def expected_names():
    names = Counter(["from start", *(f"/start/{n}" for n in range(10) for _ in range(2))])
    for n in range(PAGES):
        names.update(
            [f"/tree/{n}", f"/tree/{n} 再", f"/{('landed', 'flaky', 'lambda')[n % 3]}/{n}"]
        )
    return names


def assert_whole(folder):
    lines = [json.loads(line) for line in (folder / "a.jsonl").read_bytes().splitlines()]
    with (folder / "c.csv").open(encoding="utf-8-sig", newline="") as file:
        feeds = {
            "jsonl": [row["name"] for row in lines],
            "json": [row["name"] for row in json.loads((folder / "b.json").read_bytes())],
            "csv": [row["name"] for row in csv.DictReader(file)],
            "xml": [e.text for e in ElementTree.parse(folder / "d.xml").iterfind("item/name")],
        }
    for kind, names in feeds.items():
        assert Counter(names) == expected_names(), kind
    for row in (row for row in lines if "cookie" in row):
        number = int(row["name"].rpartition("/")[2])
        assert row["via"] == (f"/tree/{(number - 1) // 3}" if number else "root")
        assert row["cookie"] == "id=7"
    assert (folder / "state.txt").read_text() == str(20 + 2 * PAGES)
    buffered = (folder / "buffered.txt").read_text(encoding="utf-8").split("\n")
    assert set(buffered) >= set(expected_names())
