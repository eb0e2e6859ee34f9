import copy
import pickle

import pytest

from nephila.http import Headers


def test_names_match_in_any_case_and_values_are_bytes():
    headers = Headers({"x-a": 1, b"B": ["é", b"2"], "c": None})
    assert headers == {b"X-A": [b"1"], b"B": ["é".encode(), b"2"], b"C": []}
    assert (headers["X-a"], headers["b"], headers["c"]) == (b"1", b"2", None)
    assert headers.values() == [b"1", b"2", None]
    assert "c" in headers
    assert (headers.get("d"), headers.get("d", "x"), headers.get("c", "x")) == (None, b"x", None)
    assert (headers.getlist("d"), headers.getlist("d", "x")) == ([], [b"x"])


def test_errors():
    with pytest.raises(TypeError, match="float"):
        Headers({"a": 1.5})
    with pytest.raises(KeyError):
        Headers()["a"]
    with pytest.raises(KeyError):
        Headers().pop("a")


def test_changing():
    headers = Headers([("a", "1"), ("A", "2"), ("b", "3")])
    headers.appendlist("a", "4")
    assert headers.setdefault("a", "5") == [b"1", b"2", b"4"]
    headers.update({"B": "6"})
    headers |= {"c": "7"}
    headers.setlist("d", ["8", "9"])
    assert headers.pop("A") == [b"1", b"2", b"4"]
    assert headers.pop("A", None) is None
    del headers["C"]
    assert headers.to_string() == b"B: 6\r\nD: 8\r\nD: 9"
    assert headers.to_unicode_dict()["d"] == "8,9"
    assert headers.to_tuple_list() == [("B", "6"), ("D", "8"), ("D", "9")]


@pytest.mark.parametrize(
    "duplicate",
    [Headers, Headers.copy, copy.copy, copy.deepcopy, lambda h: pickle.loads(pickle.dumps(h))],
)
def test_case_and_order_survive_copying(duplicate):
    original = Headers({"X-csrftoken": "1", "accept": ["2", "3"], "Unsent": None})
    headers = duplicate(original)
    assert headers.pairs() == [(b"X-csrftoken", b"1"), (b"accept", b"2"), (b"accept", b"3")]
    headers.getlist("Accept").append(b"4")
    assert original["Accept"] == b"3"


def test_a_spelling_lasts_until_the_name_is_removed():
    headers = Headers.from_pairs([(b"ETag", b"1"), (b"ETag", b"2")])
    assert headers.getlist("etag") == [b"1", b"2"]
    headers["Etag"] = "3"
    assert headers.pairs() == [(b"ETag", b"3")]
    del headers["etag"]
    headers["Etag"] = "4"
    assert headers.pairs() == [(b"Etag", b"4")]
