"""What quality.py needs for words and search, and their cost.

    words_and_search.py DATA --sites SITES     CPU a page, to analyse and to index
    words_and_search.py DATA --pages 100000    query time in an index of that size

DATA holds segment-*.jsonl.gz and search-*.jsonl.gz. SITES is a folder built by sites.py.
"""

import argparse
import json
import random
import re
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from math import log
from pathlib import Path
from statistics import fmean, median, quantiles
from tempfile import TemporaryDirectory
from typing import NamedTuple

import jieba
import score

from nephila import analysis
from nephila.search import IndexWriter, Searcher


class Page(NamedTuple):
    url: str
    title: str
    text: str


class PlainBM25:
    """The peer: jieba's words of the title and text, any of which may match."""

    def __init__(self, pages: list[Page]) -> None:
        bags = {page.url: Counter(jieba.cut(f"{page.title} {page.text}")) for page in pages}
        mean_length = fmean(bag.total() for bag in bags.values())
        self.size = len(bags)
        self.postings = defaultdict(list)
        for url, bag in bags.items():
            damping = 1.2 * (0.25 + 0.75 * bag.total() / mean_length)
            for word, count in bag.items():
                self.postings[word].append((url, count / (count + damping)))

    def search(self, query: str) -> list[str]:
        scores = Counter()
        for word in set(jieba.cut(query)):
            postings = self.postings.get(word, []) if word.isalnum() else []
            idf = log(1 + (self.size - len(postings) + 0.5) / (len(postings) + 0.5))
            for url, weight in postings:
                scores[url] += idf * weight
        return [url for url, _ in scores.most_common(10)]


def build(directory: Path, pages: Iterable[Page]) -> Searcher:
    with IndexWriter(directory / "index") as writer:
        for page in pages:
            writer.replace(*page)
    return Searcher(directory)


def urls(searcher: Searcher, query: str) -> list[str]:
    return [hit.url for hit in searcher.search(query).hits]


def passages(data: Path, name: str) -> list[Page]:
    rows = score.load(data / f"search-{name}-docs.jsonl.gz")
    return [Page(row["id"], row["title"], row["text"]) for row in rows]


def questions(data: Path, name: str) -> list[tuple[str, str]]:
    rows = score.load(data / f"search-{name}-queries.jsonl.gz")
    return [(row["doc"], row["query"]) for row in rows]


def site_pages(site: Path) -> list[Page]:
    files = sorted(file for part in site.iterdir() for file in part.rglob("*.html"))
    pages = []
    for file in files:
        url = f"http://site.example/{file.relative_to(site).as_posix()}"
        found = analysis.extract(file.read_text(encoding="utf-8"), url)
        pages.append(Page(url, found.title, found.text))
    return pages


def report_segmentation(data: Path) -> None:
    for name in "gsdsimp", "gsd":
        gold = [row["words"] for row in score.load(data / f"segment-{name}.jsonl.gz")]
        ours, peer = (
            score.segmentation((words, cut("".join(words))) for words in gold).f1
            for cut in (analysis.segment, jieba.lcut)
        )
        print(f"segmentation F1, {name}: {ours:.3f} (jieba {peer:.3f}, target 0.790)")


def reprints(text: str, rng: random.Random) -> Iterator[str]:
    """With a credit line: 1% of the words replaced, and the last tenth cut."""
    credit = "\n本文转载自示例日报，原文有删改。" if analysis.tokenize("", text)["text"] else ""
    credit = credit or "\nReprinted from the Example Daily, with permission."
    pieces = re.findall(r"[a-zA-Z0-9]+\W*|\w\W*", text)
    edited = pieces.copy()
    for position in rng.sample(range(len(pieces)), round(len(pieces) / 100)):
        edited[position] = rng.choice(pieces)
    yield "".join(edited) + credit
    yield "".join(pieces[: len(pieces) * 9 // 10]) + credit


def report_cost(pages: list[Page], scratch: Path) -> None:
    start = time.process_time()
    records = []
    for _, title, text in pages:
        tokens = analysis.tokenize(title, text)
        signatures = analysis.exact_digest(title, text), analysis.minhash(text)
        records.append((tokens, analysis.keywords(title, text, tokens), signatures))
    analysed = time.process_time()
    with IndexWriter(scratch / "docs" / "index") as writer:
        for page, (tokens, *_) in zip(pages, records, strict=True):
            writer.replace(*page, tokens)
    each = 1000 / len(pages)
    print(
        f"CPU a page of docs ({fmean(len(page.text) for page in pages):.0f} characters):",
        f"{(analysed - start) * each:.2f} ms to analyse,",
        f"{(time.process_time() - analysed) * each:.2f} ms to index;",
        f"{fmean(len(json.dumps(r, ensure_ascii=False).encode()) for r in records):.0f} bytes kept",
    )


def report_latency(data: Path, size: int, scratch: Path) -> None:
    """Each page is a random dozen of the sets' sentences, so words keep their frequencies."""
    rng = random.Random(1)
    sources = passages(data, "cmrc") + passages(data, "drcd")
    sentences = [sentence for page in sources for sentence in page.text.split("。")]
    pages = (
        Page(f"page-{n}", rng.choice(sources).title, "。".join(rng.choices(sentences, k=12)))
        for n in range(size)
    )
    searcher = build(scratch / "large", pages)
    kinds = {
        "questions": [query for _, query in rng.sample(questions(data, "drcd"), 300)],
        "titles": [page.title for page in rng.sample(sources, 300)],
    }
    for kind, queries in kinds.items():
        times = []
        for query in queries:
            start = time.process_time()
            searcher.search(query)
            times.append(1000 * (time.process_time() - start))
        p95 = quantiles(times, n=20)[-1]
        print(f"CPU a query, {size} pages, {kind}: median {median(times):.1f} ms, p95 {p95:.1f} ms")
    code = "import sys, nephila.search as s; s.Searcher(sys.argv[1]).search('北京大学的历史')"
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", code, scratch / "large"], check=True)
    print(f"a new process and one Chinese query: {time.perf_counter() - start:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--sites", type=Path)
    parser.add_argument("--pages", type=int)
    options = parser.parse_args()
    if not (options.sites or options.pages):
        parser.error("give --sites or --pages")
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        if options.sites:
            report_cost(site_pages(options.sites / "docs"), scratch)
        if options.pages:
            report_latency(options.data, options.pages, scratch)


if __name__ == "__main__":
    main()
