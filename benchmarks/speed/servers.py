"""The servers that sites.py lacks: nginx with TLS and gzip, and the generated web."""

import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import trustme

from benchmarks.speed import web
from benchmarks.speed.process import Failed

TLS_PORT = 8443
NGINX_WITH_TLS = """
daemon off; master_process off; pid nginx.pid;
events {{}}
http {{
  types {{ text/html html; }} keepalive_requests 100000; gzip on;
  log_format brief '$status $request_uri $gzip_ratio'; access_log {log} brief;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t;
  uwsgi_temp_path t; scgi_temp_path t;
  ssl_certificate server.pem; ssl_certificate_key server.pem; ssl_protocols TLSv1.2 TLSv1.3;
  server {{ listen 127.0.0.1:{port} ssl; root {root}; }}
}}
"""


class Hit(NamedTuple):
    at: float
    host: str
    path: str


@contextmanager
def serve_tls(root: Path, log: Path, home: Path) -> Iterator[str]:
    """Like sites.serve. Log lines end in the gzip ratio, and clients trust `home`/ca.pem."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(home / "ca.pem")
    certificate = authority.issue_cert("127.0.0.1")
    certificate.private_key_and_cert_chain_pem.write_to_path(home / "server.pem")
    configuration = NGINX_WITH_TLS.format(port=TLS_PORT, root=root, log=log)
    (home / "nginx.conf").write_text(configuration, encoding="utf-8")
    with _running(["nginx", "-p", home, "-c", "nginx.conf", "-e", "error.log"], TLS_PORT):
        yield f"https://127.0.0.1:{TLS_PORT}"


@contextmanager
def serve_web(folder: Path, **options: float) -> Iterator[list[Hit]]:
    """Run web.py with these options. The list is filled with its requests when the block ends."""
    log = folder / "web.log"
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    hits: list[Hit] = []
    with _running([sys.executable, web.__file__, log, *flags], web.PORT):
        yield hits
    lines = map(str.split, log.read_text(encoding="utf-8").splitlines())
    hits += sorted(Hit(float(at), host, path) for at, host, path in lines)


def pages_among(hits: list[Hit]) -> list[Hit]:
    return [hit for hit in hits if hit.path.startswith("/p/")]


@contextmanager
def _running(command: Sequence[object], port: int) -> Iterator[None]:
    with subprocess.Popen(list(map(str, command))) as server:
        try:
            deadline = time.monotonic() + 30
            while not _is_open(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise Failed(f"the server on port {port} did not start")
                time.sleep(0.05)
            yield
        finally:
            server.terminate()


def _is_open(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
