"""Read a PDF's text layer into paragraphs."""

import re
import threading
from collections.abc import Iterator
from contextlib import closing

import pypdfium2  # type: ignore[import-untyped,unused-ignore]

from nephila.analysis.extraction.dates import parse_date
from nephila.analysis.extraction.draft import Draft, UnreadableDocument

# PDFium must not be entered from two threads at once, even for different documents.
_PDFIUM = threading.Lock()
_CJK = re.compile("[\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]")
_SENTENCE_ENDS = tuple(".!?:。！？：")
_ITEM = re.compile(r"[•◦▪–-] |\d{1,3}[.)] |\d{1,3}、")


def read_pdf(body: bytes, draft: Draft) -> None:
    try:
        with _PDFIUM, closing(pypdfium2.PdfDocument(body)) as document:
            draft.title = _field(document, "Title")
            draft.description = _field(document, "Subject")
            draft.created = parse_date(_field(document, "CreationDate").removeprefix("D:")[:8])
            for page in document:
                with closing(page), closing(page.get_textpage()) as layer:
                    for paragraph in paragraphs(layer.get_text_range()):
                        draft.add(paragraph)
    except pypdfium2.PdfiumError as error:
        locked = error.err_code in (
            pypdfium2.raw.FPDF_ERR_PASSWORD,
            pypdfium2.raw.FPDF_ERR_SECURITY,
        )
        raise UnreadableDocument("it is encrypted" if locked else "it is damaged") from error


def _field(document: pypdfium2.PdfDocument, name: str) -> str:
    try:
        return str(document.get_metadata_value(name))
    except UnicodeDecodeError:
        return ""


def paragraphs(text: str) -> Iterator[str]:
    """Join the lines that only the page's edge broke, so that words and phrases are whole."""
    # PDFium marks a hyphen that ends a line with U+FFFE or U+0002.
    lines = [line.strip() for line in text.replace("\ufffe", "").replace("\x02", "").splitlines()]
    widths = [len(line) + len(_CJK.findall(line)) for line in lines]
    full = 0.7 * sorted(widths)[len(widths) * 4 // 5] if lines else 0
    pieces: list[str] = []
    for line, width, following in zip(lines, widths, [*lines[1:], ""], strict=False):
        pieces.append(line)
        ended = line.endswith(_SENTENCE_ENDS) or _ITEM.match(following)
        if ended or width < max(full, 30) or not following:
            yield "".join(pieces)
            pieces.clear()
        elif not (_CJK.match(line[-1]) and _CJK.match(following)):
            pieces.append(" ")
