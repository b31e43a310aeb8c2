"""A result as it may be shown. This, with its drawings, is all that a renderer sees."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from trajecta.publish.drawings import Drawing, ShownTable


@dataclass(frozen=True, kw_only=True)
class ShownFigure:
    name: str
    caption: str
    drawing: Callable[[], Drawing]
    """Worked out when it is wanted, since many runs draw nothing."""


Item = str | ShownTable | ShownFigure


@dataclass(frozen=True, kw_only=True)
class GroupLine:
    title: str
    colour: str
    sentence: str


@dataclass(frozen=True, kw_only=True)
class Published:
    title: str
    headline: str
    as_of: str | None
    groups: Sequence[GroupLine]
    notes: list[str]
    sections: Mapping[str, Sequence[Item]]
    """By title. What has none stands with the groups, at the top."""
    highlights: Sequence[Item]
    methods: str
    references: Sequence[str]
    tables: Mapping[str, pl.DataFrame]
    summary: dict[str, Any]
    patient_files: Mapping[str, pl.DataFrame]
    """These are written beside the report, and are not for publication."""
    model_text: Callable[[], str] | None

    @property
    def figures(self) -> dict[str, ShownFigure]:
        items = (item for items in self.sections.values() for item in items)
        return {item.name: item for item in items if isinstance(item, ShownFigure)}
