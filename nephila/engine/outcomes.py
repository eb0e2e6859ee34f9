"""What the crawl directory records of a download."""

from __future__ import annotations

from nephila.exceptions import IgnoreRequest
from nephila.http import Request, Response
from nephila.http.urls import normalize_url
from nephila.store.states import Attempt, Outcome, outcome_of_status


def stored_url(url: str) -> str | None:
    """The URL without fragment or credentials, or None if it is not a web address."""
    try:
        normal = normalize_url(url)
    except ValueError:
        return None
    return normal if normal.startswith(("http:", "https:")) else None


def attempt_of(
    request: Request, result: Response | Request | BaseException, now: float
) -> Attempt | None:
    """None when the request is only being tried again."""
    if (url := stored_url(request.url)) is None:
        return None
    status = detail = None
    if isinstance(result, Response):
        outcome, status = outcome_of_status(result.status), result.status
    elif isinstance(result, Request):
        if (detail := stored_url(result.url)) == url:
            return None
        cause = result.meta.get("redirect_reasons", [None])[-1]
        outcome, status = Outcome.REDIRECT, cause if isinstance(cause, int) else None
    else:
        outcome = Outcome.REFUSAL if isinstance(result, IgnoreRequest) else Outcome.ERROR
        detail = f"{type(result).__name__}: {result}"[:500].encode(errors="replace").decode()
    return Attempt(url, outcome, status, detail, request.meta.get("depth", 0), None, now)
