"""Responses as WARC 1.1 records, each a gzip member of its own."""

from __future__ import annotations

import base64
import hashlib
import uuid
from datetime import UTC, datetime
from http.client import responses as REASONS

from isal import igzip

from nephila.http import Response

# The body is kept decoded, so its framing no longer applies; and secrets stay out of archives.
_LEFT_OUT = {b"content-length", b"transfer-encoding", b"set-cookie", b"set-cookie2"}


def response_record(url: str, response: Response, at: float) -> bytes:
    body = response.body
    lines = [b"HTTP/1.1 %d %b" % (response.status, REASONS.get(response.status, "").encode())]
    lines += [b"%b: %b" % pair for pair in response.headers.pairs() if _is_kept(*pair)]
    head = b"\r\n".join([*lines, b"Content-Length: %d\r\n\r\n" % len(body)])
    digest = base64.b32encode(hashlib.sha1(body, usedforsecurity=False).digest()).decode()
    address = f"WARC-IP-Address: {response.ip_address}\r\n" if response.ip_address else ""
    header = (
        "WARC/1.1\r\n"
        "WARC-Type: response\r\n"
        f"WARC-Record-ID: <urn:uuid:{uuid.uuid4()}>\r\n"
        f"WARC-Date: {datetime.fromtimestamp(at, UTC):%Y-%m-%dT%H:%M:%SZ}\r\n"
        f"WARC-Target-URI: {url}\r\n"
        f"{address}"
        f"WARC-Payload-Digest: sha1:{digest}\r\n"
        "Content-Type: application/http; msgtype=response\r\n"
        f"Content-Length: {len(head) + len(body)}\r\n\r\n"
    )
    return igzip.compress(b"".join([header.encode(), head, body, b"\r\n\r\n"]), 1)


def _is_kept(name: bytes, value: bytes) -> bool:
    return name.lower() not in _LEFT_OUT and b"\n" not in value and b"\r" not in value
