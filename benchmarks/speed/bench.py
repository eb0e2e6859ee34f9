"""What the rows share: the crawlers' commands, interleaved runs, kept results and verdicts."""

import argparse
import json
import operator
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from benchmarks.speed.process import Figures, Run, measure

SPIDERS = Path(__file__).parent / "spiders"
NEPHILA, SCRAPY = "Nephila", "Scrapy"
TUNED, CRAWLEE, WGET2 = "Scrapy, hand-tuned", "Crawlee", "wget2"
# Scrapy's default log has a line for each page, and the other two open ports.
SCRAPY_SETTINGS = (
    *("-s", "LOG_LEVEL=INFO"),
    *("-s", "TELNETCONSOLE_ENABLED=False"),
    *("-s", "REMOTE_CONTROL_ENABLED=False"),
)
COMPARISONS = {"at least": operator.ge, "at most": operator.le, "under": operator.lt}


class Skipped(Exception):
    """Something that is needed is not installed."""


class Entrant(NamedTuple):
    """`run` gets an empty folder. A slow entrant is run once, whatever the number of repeats."""

    name: str
    run: Callable[[Path], Figures]
    is_slow: bool = False


class Bench:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options = options
        self.scratch = scratch
        kept = options.json and options.json.exists()
        self._by_scale = json.loads(options.json.read_bytes()) if kept else {}
        # The figures of every run, by work and entrant.
        self.results = self._by_scale.setdefault(f"scale {options.scale:g}", {})
        self._measured: set[tuple[str, str]] = set()

    def scaled(self, count: int, least: int = 1) -> int:
        return max(least, round(count * self.options.scale))

    def cached(self, name: str, build: Callable[[Path], object]) -> Path:
        """A folder that is built once. Those of shrunken runs are not kept."""
        folder = (self.options.sites if self.options.scale == 1 else self.scratch) / "cache" / name
        if not (folder / "built").exists():
            print(f"  building {folder}", flush=True)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            build(folder)
            (folder / "built").touch()
        return folder

    def peer_python(self, module: str) -> Path:
        if not self.options.peers:
            raise Skipped("no --peers was given")
        if not _has_module(self.options.peers, module):
            raise Skipped(f"{self.options.peers} has no {module}")
        return self.options.peers

    def runspider(
        self, engine: str, spider: str, folder: Path, *options: object, **env: str
    ) -> Run:
        """Run a file of spiders/ under Nephila or Scrapy."""
        if engine == NEPHILA:
            return measure(nephila("runspider", SPIDERS / spider, *options), folder, env)
        scrapy = self.peer_python("scrapy"), "-m", "scrapy", "runspider", SPIDERS / spider
        env["TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS"] = ""
        return measure([*scrapy, *SCRAPY_SETTINGS, *options], folder, env)

    def compare(self, work: str, *entrants: Entrant) -> dict[str, dict[str, Any]]:
        """Run the entrants in turn, print their medians and return them by name."""
        kept = self.results.setdefault(work, {})
        runs: dict[str, list[Figures]] = {e.name: [] for e in entrants if self._is_due(work, e)}
        skipped = {}
        for turn in range(self.options.repeats):
            for name, run, is_slow in entrants:
                if name not in runs or name in skipped or (turn and is_slow):
                    continue
                folder = Path(tempfile.mkdtemp(dir=self.scratch))
                try:
                    runs[name].append(run(folder))
                except Skipped as reason:
                    skipped[name] = reason
                else:
                    kept[name] = runs[name]
                    self._measured.add((work, name))
                    self._save()
                shutil.rmtree(folder)
        print(f"  {work:<36}{'CPU s':>8}{'wall s':>8}{'MB':>7}{'pages':>9}{'/CPU-s':>8}{'runs':>6}")
        for name, *_ in entrants:
            if name in skipped:
                print(f"    {name:<34}skipped: {skipped[name]}")
            else:
                print(_line(name, kept[name]) + ("" if name in runs else " (kept)"), flush=True)
        return {name: medians(kept[name]) for name, *_ in entrants if name not in skipped}

    def _is_due(self, work: str, entrant: Entrant) -> bool:
        if entrant.name.startswith(NEPHILA) or entrant.name not in self.results[work]:
            return True
        return self.options.again and (work, entrant.name) not in self._measured

    def _save(self) -> None:
        if self.options.json:
            self.options.json.write_text(json.dumps(self._by_scale, indent=1), encoding="utf-8")


def nephila(*words: object) -> list[object]:
    return [sys.executable, "-m", "nephila", *words]


def medians(runs: list[Figures]) -> dict[str, Any]:
    """The median of each number, every value that a digest took, and the first run's lists."""
    middle: dict[str, Any] = {}
    for name, first in runs[0].items():
        values = [run[name] for run in runs]
        if isinstance(first, str):
            middle[name] = set(values)
        else:
            middle[name] = first if isinstance(first, list) else median(values)
    return middle


def pages_per_cpu_second(figures: dict[str, Any]) -> float:
    return figures["pages"] / figures["cpu"]


def verdict(what: str, figure: float, comparison: str, goal: float, unit: str = "") -> None:
    outcome = "met" if COMPARISONS[comparison](figure, goal) else "missed"
    shown = f"{figure:,.0f}" if figure >= 1000 else f"{figure:.3g}"
    print(f"  {outcome:<7}{what}: {shown}{unit} (goal: {comparison} {goal:,}{unit})", flush=True)


def no_verdict(what: str, reason: str = "Scrapy was not measured") -> None:
    print(f"  {'-':<7}{what}: {reason}")


def _line(name: str, runs: list[Figures]) -> str:
    middle = medians(runs)
    # A command that ends before the first sample has no figure for memory.
    memory = f"{middle['megabytes']:,.0f}" if middle["megabytes"] else "-"
    cost = f"{middle['cpu']:>8.2f}{middle['wall']:>8.2f}{memory:>7}"
    rate = ""
    if "pages" in middle:
        rate = f"{middle['pages']:>9,.0f}{pages_per_cpu_second(middle):>8,.0f}"
    return f"    {name:<34}{cost}{rate:<17}{len(runs):>6}"


@cache
def _has_module(python: Path, module: str) -> bool:
    code = f"import importlib.util as u, sys; sys.exit(not u.find_spec({module!r}))"
    return subprocess.run([python, "-c", code], check=False).returncode == 0
