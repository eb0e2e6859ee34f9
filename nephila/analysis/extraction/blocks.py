"""Cut a parsed page into blocks of text, and remember the boxes that hold them.

A block is what a browser would set as one paragraph, line or cell. A box is an element that
holds blocks. Both are listed in document order, so the blocks under any box are one unbroken
range, and a box comes before all the boxes inside it. The voters' sums rely on that.
"""

import re
from collections.abc import Iterator, Set
from dataclasses import dataclass
from typing import NamedTuple

from turbohtml import Element, Node, Text

HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
CELLS = frozenset({"td", "th"})


def _tags(names: str) -> frozenset[str]:
    return frozenset(names.split())


_BOXES = HEADINGS | _tags(
    "address article aside blockquote body caption center dd details dialog div dl dt fieldset "
    "figcaption figure footer form header hgroup hr legend li main menu nav noscript ol p pre "
    "section summary table tbody td tfoot th thead tr ul"
)
_INLINE = _tags(
    "a abbr acronym b bdi bdo big cite code data del dfn em font i ins kbd mark nobr q ruby s "
    "samp small span strike strong sub sup time tt u var"
)
_NEVER_TEXT = _tags(
    "annotation annotation-xml audio canvas datalist embed head iframe img input link meta "
    "noembed noframes object rp rt script select source style svg template textarea title video wbr"
)
_CODE = _tags("code kbd samp tt")
_EMPHASIS = {"b": "**", "strong": "**", "em": "*", "i": "*"}
_PERMALINK_MARKS = frozenset({"¶", "#", "§", "🔗", "⚓", "\uf0c1", "\u200b"})
_UNDISPLAYED = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_NOT_FOR_READING = re.compile(r"sr-only|screen-reader|visually-?hidden|material-(?:icons|symbols)")
_LINE_NUMBERS = re.compile(r"line-?n(?:o|um)|gutter|pre-numbering")


class Style(NamedTuple):
    """The inline markup in force over a run of text."""

    href: str | None = None
    emphasis: str = ""
    code: bool = False


PLAIN = Style()


@dataclass(slots=True, eq=False)
class Box:
    """An element that holds the blocks `start` to `end - 1`. Only cells may be empty."""

    element: Element
    tag: str
    names: str
    """Its class, id, role and itemprop, and `hidden` if it is not displayed."""
    index: int
    parent: int
    """The index of the box around it. The outermost box is its own parent."""
    start: int
    end: int = 0


@dataclass(slots=True, eq=False)
class Block:
    text: str
    runs: list[tuple[str, Style]]
    box: Box
    names: str
    """The classes of the inline elements in it."""
    forced: bool
    """Whether a `keep` selector matched it."""


class Layout(NamedTuple):
    blocks: list[Block]
    boxes: list[Box]


def lay_out(root: Element, forced: Set[Element] = frozenset()) -> Layout:
    """The blocks and boxes under `root`. Text within the `forced` elements is marked so."""
    return _Walk(root, forced).run()


class _Walk:
    def __init__(self, root: Element, forced: Set[Element]) -> None:
        self.forced = forced
        self.box = Box(root, root.tag, "", 0, 0, 0)
        self.boxes = [self.box]
        self.blocks: list[Block] = []
        self.runs: list[tuple[str, Style]] = []
        self.inline_names: list[str] = []
        self.runs_forced = False

    def run(self) -> Layout:
        root, runs, forced_elements = self.box.element, self.runs, self.forced
        stack: list[tuple[Iterator[Node], Style, bool, bool]] = [
            (iter(root), PLAIN, root in forced_elements, False)
        ]
        while stack:
            children, style, within_forced, is_box = stack[-1]
            for node in children:
                if type(node) is Text:
                    text = node.data
                    if runs or not text.isspace():
                        runs.append((text, style))
                        if within_forced:
                            self.runs_forced = True
                    continue
                if type(node) is not Element or (tag := node.tag) in _NEVER_TEXT:
                    continue
                forced = within_forced or node in forced_elements
                if tag == "br":
                    self._break_line(style)
                elif tag == "pre":
                    self._add_code(node, forced)
                # An unknown element within a sentence is part of it.
                elif tag in _BOXES or not (runs or tag in _INLINE):
                    self._open(node, tag)
                    stack.append((iter(node), style, forced, True))
                    break
                elif len(node) and (self._enter_inline(node, tag) or forced):
                    stack.append((iter(node), _restyle(style, node, tag), forced, False))
                    break
            else:
                stack.pop()
                if is_box:
                    self._close()
        self._end_block()
        self.box.end = len(self.blocks)
        return Layout(self.blocks, self.boxes)

    def _open(self, element: Element, tag: str) -> None:
        if self.runs:
            self._end_block()
        self.inline_names.clear()
        names = _names(element) if element.attrs else ""
        self.box = Box(element, tag, names, len(self.boxes), self.box.index, len(self.blocks))
        self.boxes.append(self.box)

    def _close(self) -> None:
        if self.runs:
            self._end_block()
        self.inline_names.clear()
        box = self.box
        box.end = len(self.blocks)
        self.box = self.boxes[box.parent]
        if box.start == box.end:
            del self.boxes[box.index + (box.tag in CELLS) :]

    def _end_block(self) -> None:
        text = " ".join("".join([text for text, _ in self.runs]).split())
        if text.strip("\u200b\ufeff "):
            names = " ".join(self.inline_names[:3])
            self.blocks.append(Block(text, self.runs.copy(), self.box, names, self.runs_forced))
        self.runs.clear()
        self.inline_names.clear()
        self.runs_forced = False

    def _break_line(self, style: Style) -> None:
        if self.runs and self.box.tag in HEADINGS:
            self.runs.append((" ", style))
        else:
            self._end_block()

    def _enter_inline(self, element: Element, tag: str) -> bool:
        """Note the element's class, and say whether its text is meant to be read."""
        if not element.attrs:
            return True
        if tag == "a" and "#" in (element.attr("href") or "") and _is_permalink(element):
            return False
        if names := element.attr("class"):
            if _NOT_FOR_READING.search(names):
                return False
            self.inline_names.append(names)
        return not ((css := element.attr("style")) and _UNDISPLAYED.search(css))

    def _add_code(self, pre: Element, forced: bool) -> None:
        self._open(pre, "pre")
        if text := _code_text(pre):
            forced = forced or bool(self.forced and not self.forced.isdisjoint(pre.iter_elements()))
            self.blocks.append(Block(text, [(text, Style(code=True))], self.box, "", forced))
        self._close()


def _is_permalink(link: Element) -> bool:
    return len(link) == 1 and link.text.strip() in _PERMALINK_MARKS


def _names(element: Element) -> str:
    attr = element.attr
    names = attr("class") or ""
    if names and len(element.attrs) == 1:
        return names
    names = f"{names} {attr('id') or ''} {attr('role') or ''} {attr('itemprop') or ''}"
    hidden = attr("hidden") is not None or attr("aria-hidden") == "true"
    if hidden or ((css := attr("style")) and _UNDISPLAYED.search(css)):
        names += " hidden"
    return names.strip()


def _restyle(style: Style, element: Element, tag: str) -> Style:
    if tag == "a":
        href = element.attr("href")
        return style if href is None else Style(href, style.emphasis, style.code)
    if tag in _CODE:
        return Style(style.href, style.emphasis, True)
    if tag in _EMPHASIS and not (style.emphasis or style.code):
        return Style(style.href, _EMPHASIS[tag])
    return style


def _code_text(pre: Element) -> str:
    """The text of a `pre` with its indentation, whichever way a highlighter marked its lines."""
    parts: list[str] = []
    stack: list[tuple[Iterator[Node], bool]] = [(iter(pre), False)]
    if (
        pre.select_one(":not(span, code, em, a, strong), [class*=lineno], [class*=line-num]")
        is None
    ):
        parts, stack = [pre.text], []
    while stack:
        children, is_line = stack[-1]
        for node in children:
            if type(node) is Text:
                parts.append(node.data)
            elif type(node) is Element and node.tag == "br":
                parts.append("\n")
            elif type(node) is Element and _holds_code(node):
                stack.append((iter(node), node.tag in _BOXES and node.tag not in CELLS))
                break
        else:
            stack.pop()
            if is_line and parts and not parts[-1].endswith("\n"):
                parts.append("\n")
    return "".join(parts).replace("\xa0", " ").rstrip().lstrip("\n")


def _holds_code(element: Element) -> bool:
    if element.tag in _NEVER_TEXT or element.tag == "button":
        return False
    is_gutter = _LINE_NUMBERS.search(element.attr("class") or "")
    return not (is_gutter and "".join(element.text.split()).isdigit())
