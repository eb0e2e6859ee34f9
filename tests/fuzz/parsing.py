"""Running the response parser over pieces of bytes, for its tests and its fuzzer."""

from dataclasses import dataclass
from itertools import pairwise

from nephila.http.wire import Head, ResponseParser, WireError


@dataclass
class Outcome:
    head: Head | None = None
    body: bytes = b""
    ended_by: str = "itself"  # or "close", or "error"
    reusable: bool = False

    def head_received(self, head):
        assert self.head is None
        self.head = head

    def body_received(self, data):
        assert data
        assert self.head is not None
        self.body += data


def parse(data, cuts=(), method="GET"):
    """Feed the data, split at the cuts, and then close the connection if the parser wants more."""
    parser, outcome = ResponseParser(method), Outcome()
    try:
        for start, end in pairwise([0, *sorted(cuts), len(data)]):
            parser.feed(data[start:end], outcome)
        if not parser.done:
            outcome.ended_by = "close"
            parser.feed_eof(outcome)
        assert parser.done
    except WireError:
        outcome.ended_by = "error"
    outcome.reusable = parser.reusable
    return outcome
