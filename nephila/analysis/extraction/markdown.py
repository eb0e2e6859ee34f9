"""Write the kept blocks as Markdown and as plain text."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

from nephila.analysis.extraction import markup
from nephila.analysis.extraction.blocks import (
    HEADINGS,
    PLAIN,
    RUN_STYLE,
    RUN_TEXT,
    Block,
    Box,
    Layout,
    Style,
)
from nephila.analysis.extraction.links import absolute
from nephila.analysis.extraction.tables import Table, grid

# Each level indents every line inside it, so unbounded nesting would square the output.
_DEEPEST_NESTING = 10
_LANGUAGE = re.compile(r"(?:^|\s)(?:(?:language|lang|highlight(?:-source)?)-|brush: ?)([\w+#-]+)")
_NO_LANGUAGE = frozenset({"default", "none", "plain", "plaintext", "text"})


def write_text(layout: Layout, tables: Sequence[Table], kept: Sequence[bool]) -> str:
    """A line for each kept block. The cells of a row share a line, with tabs between them."""
    before = ["\n"] * len(kept)
    for table in tables:
        for row in table.rows:
            gap = "\n"
            for cell in row:
                for index in range(cell.start, cell.end):
                    if kept[index]:
                        before[index], gap = gap, " "
                gap = "\t" if gap == " " else gap
    lines = zip(before, layout.blocks, kept, strict=True)
    return "".join([gap + block.text for gap, block, keep in lines if keep])[1:]


class MarkdownWriter:
    """Reads at once what it needs of the boxes' elements, so that `write` can do without them."""

    def __init__(
        self, layout: Layout, tables: Sequence[Table], kept: Sequence[bool], base: str
    ) -> None:
        self.layout, self.kept, self.base = layout, kept, base
        boxes = layout.boxes
        self.grids = {table.rows[0][0].start: (table, grid(table)) for table in tables}
        self.languages = {box: _language(box, boxes) for box in boxes if box.tag == "pre"}
        self.first_numbers = {box: _first_number(box) for box in boxes if box.tag == "ol"}

    def write(self) -> str:
        """The kept blocks with their headings, lists, quotations, tables, code and links."""
        return _Writing(self).write()


class _Context(NamedTuple):
    """What a box inherits: the list items and quotations around it, and its heading level."""

    nesting: tuple[Box, ...] = ()
    heading: int = 0


class _Writing:
    def __init__(self, source: MarkdownWriter) -> None:
        self.blocks, self.boxes = source.layout
        self.kept, self.base = source.kept, source.base
        self.grids, self.languages = source.grids, source.languages
        self.contexts = _contexts(self.boxes, self.kept)
        self.indents: dict[Box, str] = {}
        self.next_numbers = dict(source.first_numbers)
        self.output: list[str] = []
        self.last_nesting: tuple[Box, ...] = ()

    def write(self) -> str:
        resume_at = 0
        for index, block in enumerate(self.blocks):
            if index in self.grids:
                table, cells = self.grids[index]
                self._add_table(table, cells)
                resume_at = table.rows[-1][-1].end
            if index >= resume_at and self.kept[index]:
                self._add_block(block)
        return "".join(self.output).lstrip("\n")

    def _add_block(self, block: Block) -> None:
        box = block.box
        if box.tag == "pre":
            self._add(markup.code_block(block.text, self.languages[box]), box)
        elif level := self.contexts[box.index].heading:
            self._add(f"{'#' * level} {self._inline(block, in_heading=True)}", box)
        else:
            self._add(markup.paragraph(self._inline(block)), box)

    def _add_table(self, table: Table, cells: list[list[Box | None]]) -> None:
        rows = [[self._cell(cell) if cell else "" for cell in row] for row in cells]
        if rows := [row for row in rows if any(row)]:
            self._add(markup.pipe_table(rows), table.box)

    def _cell(self, cell: Box) -> str:
        inside = range(cell.start, cell.end)
        return " ".join([self._inline(self.blocks[i]) for i in inside if self.kept[i]])

    def _add(self, lines: str, box: Box) -> None:
        """Append a paragraph, opening whichever of its list items and quotations are new."""
        nesting = self.contexts[box.index].nesting
        gap = "\n\n"
        if nesting:
            opened = "".join([self.indents.get(outer, "") for outer in nesting])
            new = [outer for outer in nesting if outer not in self.indents]
            markers = "".join([self._open(outer) for outer in new])
            same_list = self.last_nesting and self.last_nesting[0].parent == nesting[0].parent
            # A list can interrupt a paragraph only with a bullet or the number 1.
            follows_item = len(self.last_nesting) >= len(nesting) or markers.startswith(("-", "1."))
            tight = new and new[0].tag == "li" and same_list and follows_item
            gap = "\n" if tight else f"\n{opened.rstrip()}\n"
            indent = "".join([self.indents[outer] for outer in nesting])
            lines = opened + markers + lines.replace("\n", "\n" + indent)
        self.output += gap, lines
        self.last_nesting = nesting

    def _open(self, box: Box) -> str:
        if box.tag == "blockquote":
            self.indents[box] = "> "
            return "> "
        marker = "- "
        if (items := self.boxes[box.parent]).tag == "ol":
            marker = f"{self.next_numbers[items]}. "
            self.next_numbers[items] += 1
        self.indents[box] = " " * len(marker)
        return marker

    def _inline(self, block: Block, in_heading: bool = False) -> str:
        if all(style is PLAIN for _, style in block.runs):
            return markup.escape(block.text)
        pieces = [""]
        for href, text in _by_link(block, in_heading):
            # A heading's link to itself is a permalink.
            is_link = href is not None and not (in_heading and href[:1] == "#")
            if is_link and (words := text.strip()) and (url := absolute(href or "", self.base)):
                if pieces[-1].endswith("!"):
                    pieces[-1] = pieces[-1][:-1] + "\\!"
                text = text.replace(words, markup.link(words, url), 1)
            if text[:1] == "`" == pieces[-1][-1:]:  # Two code spans would run into one.
                pieces.append(" ")
            pieces.append(text)
        return " ".join("".join(pieces).split())


def _language(pre: Box, boxes: Sequence[Box]) -> str:
    parent = boxes[pre.parent]
    code = pre.element.select_one("code")
    for element in code, pre.element, parent.element, boxes[parent.parent].element:
        if element is not None:
            named = element.attr("data-language") or element.attr("data-lang")
            match = _LANGUAGE.search(f"lang-{named}" if named else element.attr("class") or "")
            if match and match[1].lower() not in _NO_LANGUAGE:
                return match[1].lower()
    return ""


def _first_number(items: Box) -> int:
    start = items.element.attr("start") or ""
    return int(start) if start.isdecimal() and len(start) < 8 else 1


def _by_link(block: Block, in_heading: bool) -> Iterator[tuple[str | None, str]]:
    """Each stretch of a block that has one link or none: its target, and its styled text."""
    href = block.runs[0][1].href
    parts: list[str] = []
    for style, runs in groupby(block.runs, RUN_STYLE):
        if style.href != href:
            yield href, "".join(parts)
            href, parts = style.href, []
        parts.append(_styled("".join(map(RUN_TEXT, runs)), style, in_heading))
    yield href, "".join(parts)


def _contexts(boxes: Sequence[Box], kept: Sequence[bool]) -> list[_Context]:
    contexts = [_Context()] * len(boxes)
    kept_before = [0, *accumulate(kept)]
    for box in boxes:
        if kept_before[box.start] == kept_before[box.end]:
            continue
        context = contexts[box.parent]
        if box.tag in HEADINGS:
            context = _Context(context.nesting, int(box.tag[1]))
        elif box.tag in ("li", "blockquote") and len(context.nesting) < _DEEPEST_NESTING:
            context = _Context((*context.nesting, box), context.heading)
        contexts[box.index] = context
    return contexts


def _styled(text: str, style: Style, in_heading: bool) -> str:
    if style.code:
        code = text.strip()
        return text.replace(code, markup.code_span(code), 1) if code else text
    text = markup.escape(text)
    if style.emphasis and not in_heading:
        # Markdown ignores a mark between punctuation and a letter (**注意：**这), so stay inside.
        words = text.strip().strip("\"'“”‘’「」《》（）().,:;!?。，：；！？、 ")
        if words[:1].isalnum() and words[-1].isalnum():
            return text.replace(words, f"{style.emphasis}{words}{style.emphasis}", 1)
    return text
