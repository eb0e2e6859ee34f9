"""Decide which blocks are main text."""

from nephila.analysis.extraction.page import Page


def vote(page: Page) -> list[bool]:
    """For each block, whether it is kept: it is, unless it is navigation or all links."""
    blocks, boxes = page.layout
    kept = [any(style.href is None for _, style in block.runs) for block in blocks]
    for box in boxes:
        if box.tag in ("nav", "footer", "aside") or "nav" in box.names:
            kept[box.start : box.end] = [False] * (box.end - box.start)
    return [keep or block.forced for keep, block in zip(kept, blocks, strict=True)]
