import pytest

from nephila.http.wire import write_request


def lines(method="GET", headers=(), body=b"", **options):
    return write_request(method, "/a?b", "example.test:81", headers, body, **options).split(b"\r\n")


def test_headers_keep_their_case_and_order():
    headers = [(b"X-csrftoken", b"1"), (b"accept", b"*/*"), (b"X-csrftoken", b"2")]
    assert lines(headers=headers) == [
        b"GET /a?b HTTP/1.1",
        b"Host: example.test:81",
        b"X-csrftoken: 1",
        b"accept: */*",
        b"X-csrftoken: 2",
        b"",
        b"",
    ]


def test_the_users_host_keeps_its_place():
    assert lines(headers=[(b"A", b"1"), (b"host", b"other")])[1:] == [
        b"A: 1",
        b"host: other",
        b"",
        b"",
    ]


@pytest.mark.parametrize("method", ["POST", "PUT", "PATCH"])
def test_methods_with_content_state_even_an_empty_one(method):
    assert b"Content-Length: 0" in lines(method)


def test_framing_always_describes_the_body():
    stale = [
        (b"content-length", b"99"),
        (b"Transfer-Encoding", b"chunked"),
        (b"Content-Length", b"7"),
    ]
    assert lines("POST", stale, b"a\0\n")[2:] == [b"content-length: 3", b"", b"a\0\n"]


def test_proxy_credentials_go_out_only_when_asked_for():
    headers = [(b"proxy-authorization", b"Basic one")]
    assert lines(headers=headers)[2:] == [b"", b""]
    sent = lines(headers=headers, proxy_authorization=b"Basic two")
    assert sent[2:] == [b"Proxy-Authorization: Basic two", b"", b""]


@pytest.mark.parametrize("breaker", [b"\r", b"\n", b"\r\n", b"\0"])
def test_a_value_cannot_break_a_line_and_is_not_quoted(breaker):
    with pytest.raises(ValueError, match="'X-Token' holds a line break") as refusal:
        lines(headers=[(b"X-Token", b"secret" + breaker + b"Evil: 1")])
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("name", [b"", b"A\r\nB", b"A\n", b":authority", b"A B", "名".encode()])
def test_a_name_must_be_a_token(name):
    with pytest.raises(ValueError, match="name of a request header"):
        lines(headers=[(name, b"1")])


def test_a_method_must_be_a_token():
    with pytest.raises(ValueError, match="not an HTTP method"):
        lines("GET / HTTP/1.1\r\n")
