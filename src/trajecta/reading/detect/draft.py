"""One table's plan while it is being worked out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from trajecta.cohort.plan import KINDS, MarkerPlan, Source, StoredAs, TablePlan
from trajecta.reading.options import ReadOptions
from trajecta.reading.questions import Questions
from trajecta.reading.sources.table import Table
from trajecta.reading.words import analytes, names
from trajecta.reading.words.analytes import Meaning
from trajecta.runtime.errors import option, quoted

FOUND_AS = {"vl": "hiv_rna", "cd4": "cd4", "cd4_percent": "cd4_percent"}
"""The names of markers that are found by their meaning."""
TITLES = {"hiv_rna": "HIV viral load", "cd4": "CD4 count", "cd4_percent": "CD4 percentage"}


@dataclass(frozen=True)
class Wanted:
    """A marker to look for."""

    name: str
    plan: MarkerPlan
    stored_as: StoredAs | None = None
    by_label: bool = False
    """Whether a column or test of this very name is it."""
    by_meaning: str | None = None
    """The analyte whose known names are it."""
    is_stated: bool = False
    """Whether the user has just said what it is, which outranks any plan."""

    def source(self, column: str, meaning: Meaning | None, **fields: object) -> Source:
        """A source of it, stored as the user or else its name says."""
        source = Source(marker=self.name, column=column, stored_as=self.stored_as).changed(**fields)
        if meaning is None or meaning.analyte != self.plan.analyte:
            return source
        return source.changed(stored_as=self.stored_as or meaning.stored_as, unit=meaning.unit)


def wanted_markers(options: ReadOptions) -> list[Wanted]:
    """Those that the options name; or else the plan's; or else viral load and CD4."""
    planned = options.plan.markers
    if options.markers:
        return [_named(name, kind, planned.get(name)) for name, kind in options.markers.items()]
    if not planned:
        return [
            Wanted(name, KINDS[name][0].changed(optional=True), by_meaning=FOUND_AS[name])
            for name in ("vl", "cd4")
        ]
    kinds = [plan.analyte for plan in planned.values()]
    return [
        Wanted(
            name,
            plan,
            by_label=FOUND_AS.get(name) != plan.analyte,
            by_meaning=plan.analyte
            if plan.analyte in TITLES and kinds.count(plan.analyte) == 1
            else None,
        )
        for name, plan in planned.items()
    ]


def _named(name: str, kind: str | None, planned: MarkerPlan | None) -> Wanted:
    plan, stored_as = planned or MarkerPlan(), None
    if kind:
        stated, stored_as = KINDS[kind]
        unit = plan.unit if plan.analyte == stated.analyte else None
        plan = plan.changed(analyte=stated.analyte, transform=stated.transform, unit=unit)
    elif planned is None and (meaning := analytes.recognise(name)) and meaning.certainty == "known":
        plan = MarkerPlan(analyte=meaning.analyte)
    plan = plan.changed(optional=False)
    return Wanted(name, plan, stored_as, True, FOUND_AS.get(name), is_stated=kind is not None)


@dataclass
class Draft:
    table: Table
    options: ReadOptions
    wanted: Sequence[Wanted]
    known: TablePlan
    """What an earlier plan says of tables like this one."""
    questions: Questions
    is_alone: bool
    """Whether no other table is read, so that every column that is named must be here."""
    taken: set[str] = field(default_factory=set)
    seen: list[str] = field(default_factory=list)
    codes: dict[str, dict[str, str]] = field(default_factory=dict)
    tests: list[str] = field(default_factory=list)
    """All that the table has, for a message."""
    found: bool = False
    has_asked_about_markers: bool = False

    def is_open(self, name: str) -> bool:
        """Whether a test, a column or a value is still to be settled."""
        return name not in self.known.seen and self.is_not_ignored(name)

    def is_not_ignored(self, name: str) -> bool:
        return not _is_listed(name, self.options.plan.ignore)

    def is_used(self, name: str) -> bool:
        return _is_listed(name, self.options.use)

    def free(self, holds: Callable[[str], object] = bool) -> list[str]:
        """The columns that have no role yet."""
        return [
            header
            for header in self.table.header
            if header not in self.taken and holds(header) and self.is_not_ignored(header)
        ]

    def unsettled(self, holds: Callable[[str], object] = bool) -> list[str]:
        return [header for header in self.free(holds) if header not in self.known.seen]

    def stated(self, name: str | None, parameter: str) -> str | None:
        """The column that an option names. Among several files, only some need have it."""
        header = name and self.table.find(name)
        if name and not header and self.is_alone:
            raise self.table.error(
                f"there is no column {name!r}, which {option(parameter)} names."
                + self.table.listing()
            )
        return header or None

    def marker(self, name: str) -> MarkerPlan:
        return next(wanted.plan for wanted in self.wanted if wanted.name == name)

    def ask(self, text: str, column: str | None = None, **answer: Any) -> None:
        self.questions.ask(self.table.place(column), text, **answer)

    def only(
        self, found: Sequence[str], role: str, parameter: str, hints: Sequence[str] = ()
    ) -> str | None:
        """The single column found for a role. Of several, the first stands in until it is said."""
        if len(found) == 1:
            return found[0]
        naming = option(parameter, "COL")
        if found:
            text = f"each of {quoted(found)} could be {role}. Choose one with {naming}."
        else:
            offer = f" Its cells suggest {quoted(hints, 4)}." if hints else ""
            text = f"no column looks like {role}. Name it with {naming}.{offer}"
            text += self.table.listing()
        likeliest = [*found, *hints, "COL"][0]
        self.questions.ask(self.table.place(), text, **{parameter: likeliest})
        return next(iter(found), None)

    def ask_about_similar(self, what: str, name: str, wanted: Wanted, why: str) -> None:
        self.has_asked_about_markers = True
        self.ask(
            f"the {what} {name!r} could be {TITLES[str(wanted.by_meaning)]}, {why}. Give "
            f"{option('use', [name])} if it is, or {option('ignore', [name])} if not.",
            use=[name],
        )


def _is_listed(name: str, listed: Sequence[str]) -> bool:
    return any(name.casefold() == other.casefold() for other in listed)


def matching(name: str, labels: Sequence[Sequence[str]]) -> list[int]:
    """The labels of which a part is this name; or else is so but for case and punctuation."""
    exact = [at for at, label in enumerate(labels) if name in label]
    return exact or [
        at for at, label in enumerate(labels) if any(names.same_name(name, part) for part in label)
    ]
