"""The columns that qualify a result: comparators, units, the lab's words, limits and censoring."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trajecta.cohort.marker import Status, Statuses
from trajecta.cohort.plan import Source
from trajecta.reading.detect import looks
from trajecta.reading.detect.columns import Slot
from trajecta.reading.detect.draft import Draft
from trajecta.reading.parse.labels import NO, YES, Tests, folded_labels
from trajecta.reading.parse.values import are_bare_limits
from trajecta.reading.questions import option
from trajecta.reading.sources.table import SAMPLE_ROWS, trimmed
from trajecta.reading.words import analytes, names
from trajecta.reading.words.spellings import BLANKS, MISSING
from trajecta.runtime.arrays import Bools, Floats
from trajecta.runtime.errors import quoted

_COMPARATORS = ["<", "<=", "≤", "=", ">", ">=", "≥"]
_WORDED_COMPARATORS = (
    r"^(?:l[te]|g[te]|eq|inf|sup|(?:less|more|greater) than|m[ae][niy]or (?:que|de))$"
)
_NOTE = re.compile(
    r"\b(?:comm?ent\w*|notes?|remar\w+|observa\w+|interpreta\w+|qual\w*|text|coded|status|flag)\b"
)
_CENSORING = re.compile(r"cens(?:or\w*)?\b|\b(?:blo?q|blo?d|bdl|ldl|ll?o[dq] flag)\b")
_OF_DETECTION = re.compile(r"\b(?:(?:[ui]n)?detect(?:able|ed|avel)|below|tnd|lt ?\d+)\b")
_LIMITS = {
    "lower_limit_column": re.compile(
        r"\b(?:ll?o[dq]|lblloq|(?:lower |detection )limit|limit of (?:detection|quanti\w+))\b"
    ),
    "upper_limit_column": re.compile(r"\b(?:ulo?q|lbuloq|upper limit)\b"),
}
_OF_A_RANGE = re.compile(r"norm|ref|range")
_BARE_LOG = re.compile(r"(?:result |value )*(?:log|log ?10)(?: result| value)*")


def is_unit_column(header: str) -> bool:
    """Whether this names a result's unit, and not a hospital's."""
    rest = names.without_unit_word(Slot.of(header).stem)
    return rest is not None and bool(
        rest in ("", "of measure", "reference")
        or names.is_result(rest)
        or names.is_test(rest)
        or analytes.mentioned(rest)
    )


def with_companions(
    draft: Draft, sources: list[Source], patient: str | None, tests: Sequence[str]
) -> list[Source]:
    """`tests` are the columns that name each row's test, if the table has any."""
    companions = _Companions(draft, list(sources), patient, tests)
    if sources:
        companions.add_censoring_option()
        companions.add_flags_and_units()
        companions.add_limits()
        companions.add_censoring_codes()
        companions.add_notes()
    return companions.sources


class _Companions:
    def __init__(
        self, draft: Draft, sources: list[Source], patient: str | None, tests: Sequence[str]
    ) -> None:
        self.draft, self.sources, self.patient, self.tests = draft, sources, patient, tests
        draft.taken |= {header for source in sources for header in source.qualifiers}

    def add_censoring_option(self) -> None:
        if not (censoring := self.draft.options.censoring):
            return
        draft, (name, codes) = self.draft, censoring
        if not (header := draft.stated(name, "--censor")):
            return
        found = folded_labels(draft.table.column(header).unique())
        others = sorted(set(found) - {*codes, *BLANKS, header.lower()})
        if len(others) > 1:
            raise draft.table.error(
                f"--censor does not say what the codes {quoted(others, 5)} mean. Add them, "
                "as in 0=measured.",
                header,
            )
        owners = self._named_owners(header) or self._viral_loads() or self._mains()
        if len({source.column for source in owners}) > 1:
            raise draft.table.error(
                "--censor needs one column of viral loads, or a single marker.", header
            )
        draft.codes[header] = codes | {"*": ""}
        self._attach(header, "flag_columns", owners)

    def add_flags_and_units(self) -> None:
        for header in self.draft.unsettled(self._holds_comparators):
            self._attach(header, "flag_columns", self._owners(header))
        for header in self.draft.unsettled():
            rest = names.without_unit_word(header)
            if is_unit_column(header) or (rest and self._named_owners(header)):
                self._attach(header, "unit_columns", self._owners_of_units(header))

    def _owners_of_units(self, header: str) -> list[Source]:
        """A "unit" may be a ward or a clinic, whose names look like no unit of a marker."""
        owners = self._owners(header)
        named = trimmed(self.draft.table.column(header).unique()).drop_nulls()
        if named.is_empty() or named.str.contains(r"(?i)[/%^]|cop|cel|log|per |\b[iu]{2}\b").any():
            return owners
        is_of_results = bool(names.without_unit_word(header)) or bool(self.tests)
        return [
            source
            for source in owners
            if is_of_results and self.draft.marker(source.marker).analyte == "other"
        ]

    def add_limits(self) -> None:
        for role, said in _LIMITS.items():
            for header in self.draft.unsettled():
                words = names.fold(header)
                if (
                    not said.search(words)
                    or _OF_A_RANGE.search(words)
                    or not self._is_about_results(header)
                ):
                    continue
                numbers = looks.as_numbers(self.draft.table.sample(header))
                owners = [
                    source
                    for source in self._named_owners(header) or self._viral_loads()
                    if self._is_viral_load(source) and source.stored_as not in ("log10", "ln")
                ]
                # A limit in another unit, or of another marker, would censor the wrong results.
                if (
                    numbers is not None
                    and np.nanmin(numbers, initial=np.inf) >= 0
                    and np.nanmax(numbers, initial=0) >= 10
                ):
                    self._attach(
                        header, role, [source for source in owners if not getattr(source, role)]
                    )

    def add_censoring_codes(self) -> None:
        for header in self.draft.unsettled():
            words = names.fold(header)
            is_named = bool(_CENSORING.search(words))
            if not (is_named or _OF_DETECTION.search(words)) or not self._is_about_results(header):
                continue
            owners = self._named_owners(header) or self._viral_loads() or self._mains()
            if looks.filled(self.draft.table.sample(header)).n_unique() <= 6:
                self._add_codes(header, owners, must_know=is_named)

    def _add_codes(self, header: str, owners: list[Source], must_know: bool) -> None:
        table = self.draft.table
        rows = self._rows_of(owners)
        codes = folded_labels(table.column(header).filter(rows)).to_numpy()
        parsed = looks.as_results(table.column(owners[0].column).filter(rows))
        yes_is_low = (
            not re.search(r"(?<!not )\bdetect", names.fold(header)) or "below" in header.lower()
        )
        meanings = dict(_censoring_of(codes, parsed.status, parsed.values, yes_is_low))
        if None not in meanings.values() and len({source.column for source in owners}) == 1:
            if any(meanings.values()):
                self.draft.codes[header] = {code: str(word) for code, word in meanings.items()} | {
                    "*": ""
                }
                self._attach(header, "flag_columns", owners)
            return
        # A patient's own "censored" is of their survival.
        if (
            must_know
            and self.patient
            and looks.changes_within(table.column(self.patient), table.column(header))
        ):
            doubtful = [code for code, word in meanings.items() if word is None] or list(meanings)
            answer = f"{header}:{doubtful[-1]}=below"
            self.draft.ask(
                "this may say which results are censored, but its cells do not show how. Give "
                f"{option('--censor', answer)} with what each code means, or "
                f"{option('--ignore', header)}.",
                "--censor",
                answer,
                column=header,
            )

    def add_notes(self) -> None:
        """Text beside blank numbers: "not detected" is often kept apart from them."""
        by_visit = defaultdict(list)
        for header in self.draft.unsettled():
            by_visit[Slot.of(header).visit].append(header)
        is_wide = len({source.column for source in self._viral_loads()}) > 1
        for source in self._viral_loads():
            visit = Slot.of(source.column).visit
            for header in by_visit[visit] if is_wide else self.draft.unsettled():
                words = names.fold(header)
                about = analytes.mentioned(header)
                is_own = about == "hiv_rna" and not analytes.is_plainly_other(header)
                is_note = (
                    about is None and bool(_NOTE.search(words)) and self._is_about_results(header)
                )
                if _BARE_LOG.fullmatch(words) and not source.tests and source.stored_as is None:
                    self._add_logarithm(header, source)
                elif not is_own and (about or analytes.is_plainly_other(header)):
                    continue
                elif self._has_words(header, whole=is_own or is_note):
                    self._add_note(header, is_own or is_note or self.draft.is_used(header), source)
        self.draft.taken |= {header for source in self.sources for header in source.note_columns}

    def _has_words(self, header: str, whole: bool) -> bool:
        table = self.draft.table
        cells = table.column(header).unique() if whole else table.sample(header).unique()
        text = trimmed(cells).drop_nulls()
        text = text.filter(text.str.contains(r"^[^\d]"))
        if not text.str.contains(r"(?i)[<>]|d[eé][tc]|ldl|bdl|nd$|neg|nachw").any():
            return False  # This spares most columns a full parse.
        return bool(looks.is_censored(looks.as_results(text)).any())

    def _add_note(self, header: str, is_sure: bool, source: Source) -> None:
        table = self.draft.table
        rows = self._rows_of([source])
        numbers = looks.as_results(table.column(source.column).filter(rows))
        is_worded = looks.is_censored(looks.as_results(table.column(header).filter(rows)))
        is_blank = (numbers.status == MISSING) | are_bare_limits(numbers, is_worded)
        if not (is_blank & is_worded).any():
            return
        if is_sure:
            at = next(
                at
                for at, own in enumerate(self.sources)
                if (own.column, own.tests) == (source.column, source.tests)
            )
            own = self.sources[at]
            self.sources[at] = own.changed(note_columns=[*own.note_columns, header])
        elif (is_worded & ~is_blank).sum() <= 0.05 * (is_worded & is_blank).sum():
            self.draft.ask(
                f"this has words such as 'not detected' just where {source.column!r} has no value. "
                f"Give {option('--use', header)} if they are its results, or "
                f"{option('--ignore', header)}.",
                "--use",
                header,
                column=header,
            )

    def _add_logarithm(self, header: str, source: Source) -> None:
        if len({other.marker for other in self.sources}) == 1:
            spare = Source(
                marker=source.marker, column=header, time=source.time, visit=source.visit
            )
            self.sources.append(spare.changed(stored_as="log10", where_blank=source.column))
            self.draft.taken.add(header)

    def _holds_comparators(self, header: str) -> bool:
        table = self.draft.table
        sample = table.sample(header)
        cells = sample.drop_nulls()
        if cells.is_empty() and names.is_comparator(header) and len(sample) == SAMPLE_ROWS:
            cells = trimmed(table.column(header).unique()).drop_nulls()
        is_sign = cells.is_in(_COMPARATORS)
        if names.is_comparator(header):
            is_sign |= cells.str.to_lowercase().str.contains(_WORDED_COMPARATORS)
        return 2 * is_sign.sum() > len(cells)

    def _is_about_results(self, header: str) -> bool:
        """Whether a header names no other thing than a marker that is read."""
        return not analytes.is_plainly_other(header) and (
            analytes.mentioned(header) is None or bool(self._named_owners(header))
        )

    def _mains(self) -> list[Source]:
        return [source for source in self.sources if not source.where_blank]

    def _is_viral_load(self, source: Source) -> bool:
        return self.draft.marker(source.marker).analyte == "hiv_rna"

    def _viral_loads(self) -> list[Source]:
        return list(filter(self._is_viral_load, self._mains()))

    def _same_visit(self, header: str) -> list[Source]:
        visit, mains = Slot.of(header).visit, self._mains()
        return [source for source in mains if Slot.of(source.column).visit == visit] or mains

    def _named_owners(self, header: str) -> list[Source]:
        """The results that a header names, by their analyte or by their own header."""
        words, about = set(names.fold(header).split()), analytes.mentioned(header)
        if analytes.is_plainly_other(header):
            about = None
        return [
            source
            for source in self._same_visit(header)
            if about == self.draft.marker(source.marker).analyte
            or (not source.tests and set(names.fold(source.column).split()) <= words)
        ]

    def _owners(self, header: str) -> list[Source]:
        named, mains = self._named_owners(header), self._same_visit(header)
        if named or analytes.mentioned(header) or _names_another(header, self.draft.table.header):
            return named
        if (
            len({source.column for source in mains}) == 1
            or len({source.marker for source in mains}) == 1
        ):
            return mains
        if viral := list(filter(self._is_viral_load, mains)):
            return viral
        self.draft.ask(
            "it is not clear which marker this belongs to. Put the marker's name in its header, or "
            f"give {option('--ignore', header)}.",
            "--ignore",
            header,
            column=header,
        )
        return []

    def _rows_of(self, sources: Sequence[Source]) -> Bools:
        table = self.draft.table
        if not self.tests:
            return np.ones(len(table.column(sources[0].column)), bool)
        tests = Tests.of(pl.DataFrame([table.column(header) for header in self.tests]))
        return tests.rows_of([test for source in sources for test in source.tests])

    def _attach(self, header: str, role: str, owners: Sequence[Source]) -> None:
        for at, source in enumerate(self.sources):
            if source in owners:
                earlier = getattr(source, role)
                value = (
                    list(dict.fromkeys([*earlier, header])) if isinstance(earlier, list) else header
                )
                self.sources[at] = source.changed(**{role: value})
                self.draft.taken.add(header)


def _names_another(header: str, headers: Sequence[str]) -> bool:
    """Whether a header such as "crp_sign" begins or ends with that of another column."""
    words = set(names.fold(header).split())
    own = (
        set(names.fold(other).split())
        for other in headers
        if not names.is_result(other) and not names.is_test(other)
    )
    return any(other and other < words for other in own)


def _censoring_of(
    codes: NDArray[np.str_], status: Statuses, values: Floats, yes_is_low: bool
) -> Iterator[tuple[str, str | None]]:
    """What each code adds to its results: a comparator, nothing, or None if that is not clear.

    Censored results are stored as a limit, so they take few values and lie at one end.
    """
    is_measured = status == Status.MEASURED
    numbers = {code: values[is_measured & (codes == code)] for code in sorted(set(codes))}
    usual = max(numbers, key=lambda code: (len(np.unique(numbers[code])), code in ("0", "no", "")))
    for code, own in numbers.items():
        is_blank = (status[codes == code] == MISSING).all()
        if code == usual or not code or not (len(own) or is_blank):
            yield code, ""
        elif is_blank:
            says_low = code in (YES if yes_is_low else NO)
            yield code, "not detected" if says_low else ""
        elif len(np.unique(own)) > 5 or not len(numbers[usual]):
            yield code, None
        elif own.max() <= np.median(numbers[usual]):
            yield code, "<"
        else:
            yield code, ">" if own.min() >= np.quantile(numbers[usual], 0.95) else None
