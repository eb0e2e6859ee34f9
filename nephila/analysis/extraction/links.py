"""Resolve the URLs that a page states."""

from ada_url import join_url

_SCHEMES = ("http:", "https:", "ftp:", "mailto:", "tel:", "file:")
# One URL can be the base or the target of every block, which would multiply its length.
_LONGEST = 2048


def absolute(href: str, base: str) -> str | None:
    """The URL as a browser would resolve it, or None if it is invalid or would run a script."""
    if len(href) > _LONGEST:
        return None
    try:
        url = join_url(base or href, href)
    except ValueError:
        return None
    return url if url.startswith(_SCHEMES) and len(url) <= _LONGEST else None
