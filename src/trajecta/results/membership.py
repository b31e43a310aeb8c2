"""Who is in which group. This is all that evidence knows of a fit."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from trajecta.runtime.arrays import Floats, Ints
from trajecta.runtime.errors import TrajectaError, option, quoted

# Okabe and Ito's colour-blind-safe palette, then some of Paul Tol's. The first few differ most.
PALETTE = {
    "blue": "#0072B2",
    "orange": "#E69F00",
    "green": "#009E73",
    "pink": "#CC79A7",
    "red": "#D55E00",
    "sky": "#56B4E9",
    "indigo": "#332288",
    "olive": "#999933",
    "wine": "#882255",
    "grey": "#666666",
    "teal": "#44AA99",
    "sand": "#DDCC77",
}


@dataclass(frozen=True)
class Groups:
    """How groups are called and coloured, in every table and figure."""

    header: str
    colours: Mapping[str, str]
    """By name, in the order in which the groups are shown."""
    meanings: Mapping[str, str] = field(default_factory=dict)
    titles: Mapping[str, str] = field(default_factory=dict)
    """What the user calls them."""

    @classmethod
    def numbered(cls, count: int) -> Groups:
        colours = list(PALETTE.values())
        return cls("cluster", {str(at + 1): colours[at % len(colours)] for at in range(count)})

    @property
    def names(self) -> list[str]:
        return list(self.colours)

    def title(self, name: str) -> str:
        if name in self.titles:
            return self.titles[name]
        return f"{self.header.title()} {name}" if name.isdigit() else name[0].upper() + name[1:]

    def titles_of(self, names: pl.Series) -> pl.Series:
        """The column that goes beside these groups' names, where the user has called any."""
        titles = {name: self.title(name) for name in self.names}
        return names.replace_strict(titles).alias(f"{self.header}_name")

    def in_a_sentence(self, name: str) -> str:
        return self.titles.get(name) or (f"{self.header} {name}" if name.isdigit() else name)

    def called(self, titles: Mapping[str, str]) -> Groups:
        by_folded = {name.casefold(): name for name in self.names}
        if unknown := [name for name in titles if name.casefold() not in by_folded]:
            raise TrajectaError(
                f"{option('names')} is given for {quoted(unknown)}, but the groups are "
                f"{quoted(self.names)}."
            )
        titles = {by_folded[name.casefold()]: title for name, title in titles.items()}
        groups = replace(self, titles={**self.titles, **titles})
        if len(set(map(groups.title, self.names))) < len(self.names):
            raise TrajectaError(f"{option('names')} would give two groups one name.")
        return groups


@dataclass(frozen=True)
class Membership:
    labels: Ints
    """Each analysed patient's group, as a place in ``groups.names``."""
    groups: Groups
    probabilities: Floats | None = None
    """A row per patient and a column per group, if the method gives them."""
    has_posteriors: bool = False
    """Whether those are the chances of truly belonging, and not only a classifier's votes."""

    @classmethod
    def most_probable(cls, probabilities: Floats, has_posteriors: bool = True) -> Membership:
        groups = Groups.numbered(probabilities.shape[1])
        return cls(probabilities.argmax(axis=1), groups, probabilities, has_posteriors)

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.labels, minlength=len(self.groups.names))

    def column(self) -> pl.Series:
        """Each patient's group, as a number if all are numbered."""
        names = pl.Series(self.groups.header, self.groups.names)
        numbers = names.cast(pl.Int64, strict=False)
        return (names if numbers.has_nulls() else numbers).gather(self.labels)

    def called(self, titles: Mapping[str, str]) -> Membership:
        return replace(self, groups=self.groups.called(titles))

    def title_column(self) -> dict[str, pl.Series]:
        """Each patient's group as the user calls it, if they named any."""
        if not self.groups.titles:
            return {}
        titles = self.groups.titles_of(pl.Series(self.groups.names)).gather(self.labels)
        return {titles.name: titles}

    def probability_columns(self) -> dict[str, Floats]:
        """That of each patient's own group, and then of every group."""
        rounded = np.asarray(self.probabilities).round(8)
        each = {f"probability_{at}": own for at, own in enumerate(rounded.T, 1)}
        return {"probability": rounded[np.arange(len(rounded)), self.labels], **each}

    def without_empty(self) -> Membership:
        is_kept = self.sizes > 0
        colours = list(self.groups.colours.items())
        return replace(
            self,
            labels=(np.cumsum(is_kept) - 1)[self.labels],
            groups=replace(
                self.groups, colours=dict(colours[at] for at in np.flatnonzero(is_kept))
            ),
            probabilities=None if self.probabilities is None else self.probabilities[:, is_kept],
        )
