"""Whether hosts that hang hold up the others, and whether every host's delay is kept.

    many_hosts.py [--delay SECONDS] [-s NAME=VALUE ...]

One process serves 200 loopback hosts (Linux only) and logs each request. The time for 180 sound
hosts alone is compared with their time beside 20 that hang. Exits 1 if a page is missed, a delay
is broken or the sound hosts take over a quarter longer.
"""

import argparse
import asyncio
import sys
import time
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

HOSTS = [f"127.0.{1 + number // 100}.{1 + number % 100}" for number in range(200)]
HANGING = frozenset(HOSTS[::10])
SOUND = [host for host in HOSTS if host not in HANGING]
PAGES = 20
# The log has the time at which a request was read, which is late when the server is busy.
LOG_LAG_SECONDS = 0.05
PATIENCE_SECONDS = 30
SPIDER = """
import nephila

class Seeds(nephila.Spider):
    name = "seeds"

    def start_requests(self):
        for origin in self.origins.split():
            for page in range(int(self.pages)):
                yield nephila.Request(f"{origin}/{page}")

    def parse(self, response):
        pass
"""


class Web:
    """The hosts of one crawl. Those that hang first answer `answers` requests."""

    def __init__(self, answers: int) -> None:
        self.log: defaultdict[str, list[float]] = defaultdict(list)
        self.is_done = asyncio.Event()
        self._answers = answers
        self._left = len(SOUND) * (PAGES + 1)

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        host = writer.get_extra_info("sockname")[0]
        try:
            while await reader.readuntil(b"\r\n\r\n"):
                self.log[host].append(time.monotonic())
                if host in HANGING and len(self.log[host]) > self._answers:
                    continue
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")
                self._left -= host not in HANGING
                if not self._left:
                    self.is_done.set()
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()


async def crawl(spider: Path, hosts: list[str], answers: int, settings: list[str]) -> Web:
    web = Web(answers)
    servers = [await asyncio.start_server(web.serve, host, 0) for host in hosts]
    origins = " ".join("http://{}:{}".format(*s.sockets[0].getsockname()) for s in servers)
    command = ["-m", "nephila", "runspider", str(spider), "-L", "ERROR"]
    command += ["-a", f"origins={origins}", "-a", f"pages={PAGES}"]
    for setting in ("HTTPPROXY_ENABLED=False", *settings):
        command += ["-s", setting]
    process = await asyncio.create_subprocess_exec(sys.executable, *command)
    await asyncio.wait([asyncio.create_task(web.is_done.wait())], timeout=PATIENCE_SECONDS)
    if process.returncode is None:
        process.kill()
    await process.wait()
    for server in servers:
        server.close()
    return web


async def compare(spider: Path, delay: float, settings: list[str]) -> bool:
    settings = [*settings, f"DOWNLOAD_DELAY={delay}"]
    print(f"{'The other 20 hosts':24} {'Pages':>6} {'Seconds':>8} {'Ratio':>6} {'Least gap':>10}")
    alone, passed = 0.0, True
    for name, hosts, answers in (
        ("are absent", SOUND, 0),
        ("hang from the start", HOSTS, 0),
        ("hang after robots.txt", HOSTS, 1),
        ("hang after 5 pages", HOSTS, 6),
    ):
        web = await crawl(spider, hosts, answers, settings)
        times = [at for host in SOUND for at in web.log[host]]
        pages = sum(len(web.log[host][1:]) for host in SOUND)
        seconds = max(times) - min(times) if web.is_done.is_set() else float("inf")
        gap = min(b - a for log in web.log.values() for a, b in pairwise(log))
        alone = alone or seconds
        print(f"{name:24} {pages:6} {seconds:8.2f} {seconds / alone:6.2f} {gap:10.3f}", flush=True)
        passed &= seconds / alone <= 1.25 and gap >= delay - LOG_LAG_SECONDS
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("-s", action="append", default=[], dest="settings", metavar="NAME=VALUE")
    parser.add_argument("--delay", type=float, default=0.25, help="each host's DOWNLOAD_DELAY")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        spider = Path(folder, "seeds.py")
        spider.write_text(SPIDER, encoding="utf-8")
        return 0 if asyncio.run(compare(spider, options.delay, options.settings)) else 1


if __name__ == "__main__":
    sys.exit(main())
