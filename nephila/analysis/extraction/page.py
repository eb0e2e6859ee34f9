"""A page as the voters see it."""

from typing import NamedTuple

from nephila.analysis.extraction.blocks import Layout
from nephila.analysis.extraction.metadata import Metadata
from nephila.analysis.extraction.tables import Table
from nephila.analysis.extraction.title import Title


class Page(NamedTuple):
    url: str
    layout: Layout
    tables: list[Table]
    metadata: Metadata
    title: Title
