"""Fuzzes the response parser. It needs atheris, and is no part of the test suite:

python -m tests.fuzz.fuzz_response_parser -max_total_time=120
"""

import sys

import atheris

with atheris.instrument_imports(include=["nephila.http.wire"]):
    from tests.fuzz.parsing import parse

# The fuzzer cannot see into regular expressions, so it is given these starts to build on.
STARTS = [
    b"",
    b"HTTP/1.1 ",
    b"HTTP/1.0 302 Found\n",
    b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\n",
    b"HTTP/1.1 200 OK\r\nContent-Length: ",
    b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\nConnection: ",
    b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n",
    b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0",
]


def check(data):
    choices = atheris.FuzzedDataProvider(data)
    method = choices.PickValueInList(["GET", "GET", "GET", "HEAD"])
    start, step = choices.PickValueInList(STARTS), choices.ConsumeIntInRange(1, 40)
    response = start + choices.ConsumeBytes(len(data))
    whole = parse(response, method=method)
    assert parse(response, range(0, len(response), step), method) == whole
    if whole.head is not None:
        for name, value in whole.head.headers:
            assert not set(name + value) & set(b"\r\n\0")
        if whole.ended_by != "error" and whole.head.length is not None:
            assert len(whole.body) == whole.head.length


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
