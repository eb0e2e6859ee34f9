"""Resolve the URLs that a page states."""

from ada_url import join_url

_SCHEMES = ("http:", "https:", "ftp:", "mailto:", "tel:", "file:")


def absolute(href: str, base: str) -> str | None:
    """The URL as a browser would resolve it, or None if it is invalid or would run a script."""
    try:
        url = join_url(base or href, href)
    except ValueError:
        return None
    return url if url.startswith(_SCHEMES) else None
