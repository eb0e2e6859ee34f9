"""An SVG bar chart of pages per CPU-second, in colours that suit light and dark pages."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.bench import (
    CRAWLEE,
    NEPHILA,
    SCRAPY,
    TUNED,
    WGET2,
    medians,
    pages_per_cpu_second,
)
from benchmarks.speed.process import Figures

SITES = {"docs": "Documentation", "small": "Small pages"}
LABELS = {name: name for name in (NEPHILA, SCRAPY, TUNED, CRAWLEE)} | {WGET2: "wget2 (C, no items)"}
WIDTH, BARS_LEFT, LONGEST_BAR, LINE = 640, 150, 430, 22
TEXT, OURS, THEIRS = "#747c86", "#d9730d", "#8b949e"


def write(path: Path, results: dict[str, dict[str, list[Figures]]]) -> None:
    shapes, top = [], 28
    for site, title in SITES.items():
        runs = results.get(site, {})
        if figures := {name: medians(runs[name]) for name in LABELS if name in runs}:
            pages = next(iter(figures.values()))["pages"]
            rates = {name: pages_per_cpu_second(each) for name, each in figures.items()}
            shapes += _panel(f"{title}, {pages:,.0f} pages", rates, top)
            top += LINE * (len(rates) + 1) + 12
    if not shapes:
        sys.exit("There is nothing to chart: measure `docs` or `small`, or give their --json")
    heading = "Pages per CPU-second (more is better)"
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{top}" role="img"',
        f' viewBox="0 0 {WIDTH} {top}" font-family="sans-serif" font-size="13" fill="{TEXT}">',
        f"<title>{heading}</title>",
        f'<text x="4" y="18" font-size="15" font-weight="bold">{heading}</text>',
        *shapes,
        "</svg>\n",
    ]
    path.write_text("\n".join(lines), encoding="utf-8")


def _panel(title: str, rates: dict[str, float], top: int) -> Iterator[str]:
    yield f'<text x="4" y="{top + 16}" font-weight="bold">{title}</text>'
    for line, name in enumerate(sorted(rates, key=rates.__getitem__, reverse=True), 1):
        y, length = top + LINE * line, LONGEST_BAR * rates[name] / max(rates.values())
        colour = OURS if name == NEPHILA else THEIRS
        style = f' fill="{OURS}" font-weight="bold"' if name == NEPHILA else ""
        yield (
            f'<g{style}><text x="{BARS_LEFT - 8}" y="{y + 15}" text-anchor="end">{LABELS[name]}'
            f'</text><rect x="{BARS_LEFT}" y="{y + 3}" width="{length:.1f}" height="15" rx="2" '
            f'fill="{colour}"/><text x="{BARS_LEFT + length + 6:.1f}" y="{y + 15}">'
            f"{rates[name]:,.0f}</text></g>"
        )
