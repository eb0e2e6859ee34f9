import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nephila.search import IndexWriter, Searcher

PAGES = {
    "http://a.example/pku": ("北京大学", "北京大学是一所大学。"),
    "http://a.example/in": ("位置", "这所大学在北京。"),
    "http://a.example/stop": ("旅行", "我到了北京。大学很远，接著回家。"),
    "http://www.a.example/docs/mask": ("Masks", "添加圖層蒙版以後，貓就不見了。"),
    "http://a.example/docs2/rank": ("Links", "ＰａｇｅＲａｎｋ was running in a café."),
    "http://b.example:8080/cpp": ("Languages", "Written in C++ and C#, with pg_dump."),
    "http://b.example/c": ("Dump", "Written in C. A pg dump is <b>not</b> & never \x1b[2Jthat."),
    "http://xn--fsqu00a.example/ja": ("", "これはデータベースの説明です。"),
    "http://c.example/ko": ("", "서울에서 데이터베이스를 배웁니다."),
    "http://c.example/th": ("", "ฉันชอบกินข้าวผัดมาก"),
    "http://c.example/ru": ("", "Поисковая Система; हिन्दी भाषा"),
    "http://c.example/hamlet": ("", "To be or not to be"),
}


@pytest.fixture(scope="module")
def searcher(tmp_path_factory):
    directory = tmp_path_factory.mktemp("crawl")
    with IndexWriter(directory / "index") as writer:
        for url, (title, text) in PAGES.items():
            writer.replace(url, title, text)
    return Searcher(directory)


@pytest.mark.parametrize(
    ("query", "pages"),
    [
        ("北京大学", "pku in stop"),
        ('"北京大学"', "pku"),
        ("“北京大學”", "pku"),
        ('"北京。大学"', "stop"),
        ('"接着回家"', "stop"),
        ('"大学北京"', ""),
        ("北京 -旅行", "pku in"),
        ('北京 -"北京大学"', "in stop"),
        ("title:北京", "pku"),
        ("Title：dump", "c"),
        ("written -title:dump", "cpp"),
        ("猫是什么？", "mask"),
        ("京剧", ""),
        ("pg_dump", "cpp"),
        ("dump", "c cpp"),
        ("c++", "cpp"),
        ("what is a pagerank", "rank"),
        ("to be", "hamlet"),
        ('"written in c++', "c cpp"),
        ("written --c++", "c cpp"),
        ("site:a.example", "pku in stop mask rank"),
        ("site:www.a.example", "mask"),
        ("site:https://A.example/docs/", "mask"),
        ("site:b.example:8080 written", "cpp"),
        ("site:例子.example site:b.example", "ja c cpp"),
        ("written -site:b.example/c", "cpp"),
        ("site:a.example missing", ""),
        ("-北京", ""),
        ("", ""),
    ],
)
def test_what_matches(searcher, query, pages):
    results = searcher.search(query)
    assert {hit.url.rpartition("/")[2] for hit in results.hits} == set(pages.split())
    assert results.total == len(pages.split())


@pytest.mark.parametrize(
    ("query", "marked"),
    [
        ("图层蒙版", "圖層蒙版"),
        ("北京大學", "北京大学"),
        ("pagerank", "ＰａｇｅＲａｎｋ"),
        ("RUNS", "running"),
        ("cafe", "café"),
        ("c++", "C++"),
        ("C#", "C#"),
        ("pg_dump", "pg_dump"),
        ("ﾃﾞｰﾀﾍﾞｰｽ", "データベース"),
        ("데이터베이스", "데이터베이스"),
        ("ข้าวผัด", "ข้าวผัด"),
        ("система", "Система"),
        ("हिन्दी", "हिन्दी"),
    ],
)
def test_snippets_mark_the_original_characters(searcher, query, marked):
    hit = searcher.search(query).hits[0]
    assert f"<mark>{marked}</mark>" in hit.snippet
    assert hit.excerpt[slice(*hit.spans[0])] == marked


def test_snippets_are_text(searcher):
    assert searcher.search("never").hits[0].snippet == (
        "Written in C. A pg dump is &lt;b&gt;not&lt;/b&gt; &amp; <mark>never</mark> [2Jthat."
    )


def test_the_snippet_is_the_passage_with_most_words(index):
    filler = "Nothing much happens… " * 2000
    text = f"A spider. {filler[:9000]} The golden spider weaves. {filler}"
    hit = index({"page": text}).search("golden spiders").hits[0]
    assert "The <mark>golden</mark> <mark>spider</mark> weaves." in hit.snippet
    assert hit.excerpt[0] == hit.excerpt[-1] == "…"
    assert len(hit.excerpt) <= 202


PARTS = [*'"“-:()[]\\*^~/_+# \0\ud800\u0301ﷺ', "site:", "title:", "AND", "北京", "c", "//[", "xn--"]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from(PARTS) | st.text(max_size=3)).map("".join))
def test_nothing_is_a_syntax_error(searcher, query):
    for hit in searcher.search(query).hits:
        assert html.unescape(re.sub("</?mark>", "", hit.snippet)) == hit.excerpt


def test_only_the_start_of_a_long_query_counts(searcher):
    assert searcher.search("pagerank " + "x " * 1_000_000 + "北京").total == 1


@pytest.mark.parametrize(
    ("text", "query"), [("Ёлка", "елка"), ("Ελλάδα", "ΕΛΛΑΔΑ"), ("كَتَبَ", "كتب"), ("שָׁלוֹם", "שלום")]
)
def test_accents_that_people_leave_out_make_no_difference(index, text, query):
    [hit] = index({"a": f"one {text} two"}).search(query).hits
    assert f"<mark>{text[:2]}" in hit.snippet


def test_corner_brackets_make_a_phrase_except_within_a_question(index):
    searcher = index({"a": "北京大學", "b": "大學在北京"})
    assert [searcher.search(query).total for query in ("「北京大學」", "「北京大學」在哪")] == [
        1,
        2,
    ]


def test_a_match_at_the_very_end_has_a_full_snippet(index):
    [hit] = index({"a": "Words go on and on. " * 100 + "okapi"}).search("okapi").hits
    assert len(hit.excerpt) > 150
