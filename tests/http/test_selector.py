import parsel
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nephila.http import HtmlResponse, TextResponse, XmlResponse
from nephila.http.loader import ItemLoader
from nephila.http.selector import Selector, SelectorList
from nephila.items import Field, Item

URL = "http://a.com/"
PIECES = ["<p>", "</p>", "<table><tr><td>", "<form><input><select>", "<!--c-->", "<b x='中'>"]
PIECES += ["<script>", "</script>", "&amp;", "text", " ", "\u3000", "\0", "\ufeff", "<", ">"]
PIECES += ["<label><textarea>", "<meta charset=gbk>", "<?xml encoding='gbk'?>", "</body>", "\r\n"]
bodies = st.lists(st.sampled_from([*(piece.encode() for piece in PIECES), b"\xe4\xb8", b"\xff"]))


def page(markup):
    return HtmlResponse(URL, body=markup, encoding="utf-8")


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(bodies.map(b"".join))
def test_ordinary_pages_give_parsels_tree(body):
    response = page(body)
    ours, theirs = response.selector, parsel.Selector(response.text, type="html")
    assert ours.get() == theirs.get()
    assert [type(node) for node in ours.root.iter()] == [type(node) for node in theirs.root.iter()]


@pytest.mark.parametrize(
    "markup",
    [
        "<html><body><p>one</p></body></html>\n<p>two</p>",
        "<html><head></head></html><body><p>one</p></html><p>two",
        "<html><p>one</html><!-- c --><html><head></head><body><p>two</p></body></html>",
        "<p>one</p>" + "<div>row" * 3000 + "<p>two</p>",
        "</x>" * 200 + "<p>one</p>" + "<b>" * 2500 + "</html>" + "<b>" * 2500 + "<p>two</p>",
        "<p>one</p>" + "<b><!-- > <p>no --><script>><p>no</script>" * 2500 + "<p>two</p>",
        "<p>one</p>" + "<b title='><p>no'>" * 2500 + "<p>two</p>",
    ],
    ids=["end", "no body", "two pages", "deep", "deep and ended", "hidden tags", "attributes"],
)
def test_content_that_browsers_keep_is_kept(markup):
    for selector in (page(markup), Selector(text=markup), TextResponse(URL, body=markup.encode())):
        assert selector.css("body p::text").getall() == ["one", "two"]
        assert len(selector.xpath("//body")) == 1


def test_nothing_is_lost_or_reordered_in_a_deep_page():
    response = page("<div id=list>" + "".join(f"<div>{row}中" for row in range(5000)))
    assert response.css("#list div::text").getall() == [f"{row}中" for row in range(5000)]


@pytest.mark.parametrize("rest", ["", "<!-- c -->", "</b>", "</html> <!", "x", "<"])
def test_a_deep_page_may_end_just_after_a_part(rest):
    assert len(page("<b>" * 2994 + rest).css("b")) == 2994


def test_kinds():
    assert XmlResponse(URL, body=b"<A><b/></A>").xpath("/A/b").get() == "<b/>"
    assert Selector(text="<A/>", type="xml").get() == "<A/>"
    assert TextResponse(URL, body=b' {"a": "<b>1</b>"}').jmespath("a").css("::text").get() == "1"
    assert TextResponse(URL, body=b'<?xml version="1.0"?><A/>').selector.type == "xml"
    selected = Selector(page("<b>1</b>")).css("b")
    assert (type(selected), type(selected[0])) == (SelectorList, Selector)
    assert selected[0].root.base == URL


def test_bad_arguments():
    with pytest.raises(ValueError, match="not both"):
        Selector(page(""), text="")
    with pytest.raises(TypeError, match="text="):
        Selector("<p>")


class Book(Item):
    title = Field(output_processor=" ".join)
    price = Field(input_processor=lambda values: map(int, values))


def test_item_loader():
    response = page("<h1>Two</h1><h1>words</h1><p><b>12</b></p>")
    loader = ItemLoader(Book(), response=response)
    loader.add_css("title", "h1::text")
    loader.nested_css("p").add_xpath("price", "b/text()")
    assert loader.load_item() == Book(title="Two words", price=[12])
    assert loader.context["response"] is response
    assert type(ItemLoader().item) is Item
