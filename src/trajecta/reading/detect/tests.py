"""A row per result: which tests are which marker's."""

import re
from collections.abc import Sequence

import polars as pl

from trajecta.cohort.marker import Status
from trajecta.cohort.plan import Source
from trajecta.reading.detect import looks
from trajecta.reading.detect.draft import FOUND_AS, Draft, Wanted, matching
from trajecta.reading.parse.labels import Label, Tests, as_labels, decoded, is_named, label_text
from trajecta.reading.words import analytes
from trajecta.reading.words.analytes import Meaning
from trajecta.reading.words.units import is_copies, parse_unit
from trajecta.runtime.arrays import Floats

_HIGHEST_PERCENT = 100


def sources_of_tests(
    draft: Draft, columns: Sequence[str], result: str, units: Sequence[str], known: list[Source]
) -> list[Source]:
    """The known sources, and one for each further test of a wanted marker."""
    tests = Tests.of(pl.DataFrame([draft.table.column(header) for header in columns]))
    labels = sorted(set(tests.labels) - {tuple(columns)})
    draft.tests = [label_text(label) for label in labels]
    meanings = {label: _meaning(label, labels) for label in labels}
    settled = [test for source in known for test in source.tests]
    labels = [label for label in labels if not is_named(label, settled)]
    sources = list(known)
    for wanted in draft.wanted:
        open_labels = [label for label in labels if _is_open(draft, label)]
        # A test that an option names is read even if a plan passed it over.
        nameable = labels if wanted.name in draft.options.markers else open_labels
        own = [nameable[at] for at in matching(wanted.name, nameable)] if wanted.by_label else []
        is_found_by_name = bool(own) or any(
            source.marker == wanted.name and wanted.name in source.tests for source in known
        )
        names_its_analyte = FOUND_AS.get(wanted.name) == wanted.plan.analyte
        if wanted.by_meaning and (names_its_analyte or not is_found_by_name):
            others = {label: meanings[label] for label in open_labels if label not in own}
            in_copies = _in_copies(draft, tests, units) if wanted.by_meaning == "hiv_rna" else set()
            own += _by_meaning(draft, wanted, others, in_copies)
            if wanted.by_meaning == "cd4" and len(own) > 1:
                own = _without_percentages(draft, wanted, own, tests, result, units)
        sources += [
            wanted.source(result, meanings[label], tests=[label_text(label)]) for label in own
        ]
        labels = [label for label in labels if label not in own]
    draft.seen += [test for source in sources for test in source.tests]
    return sources


def _is_open(draft: Draft, label: Label) -> bool:
    return all(map(draft.is_open, (*label, label_text(label))))


def _meaning(label: Label, labels: Sequence[Label]) -> Meaning | None:
    """A listed code outranks a name. A panel's name, over several tests, is only part of one."""
    if coded := next(filter(None, map(analytes.of_code, label)), None):
        return coded
    meanings = [analytes.recognise(part) for part in label]
    if other := next((one for one in meanings if one and one.certainty == "other"), None):
        return other
    known = [at for at, one in enumerate(meanings) if one and one.certainty == "known"]
    if not known:
        return next(filter(None, meanings), None)
    at = max(known, key=lambda at: _specificity(meanings[at]))
    siblings = [other for other in labels if other[at] == label[at]]
    narrower = [
        part
        for column, part in enumerate(label)
        if column not in known
        and _is_a_name(part)
        and len({other[column] for other in siblings}) > 1
    ]
    return analytes.recognise(" ".join([label[at], *narrower])) if narrower else meanings[at]


def _specificity(meaning: Meaning | None) -> tuple[bool, ...]:
    """Of "CD4" and "CD4 %" on one row, the second says more."""
    return (
        (meaning.analyte == "cd4_percent", bool(meaning.stored_as), not meaning.is_vague)
        if meaning
        else ()
    )


def _is_a_name(text: str) -> bool:
    return bool(text) and not re.fullmatch(r"\S*\d\S*", text)


def _by_meaning(
    draft: Draft, wanted: Wanted, meanings: dict[Label, Meaning | None], in_copies: set[Label]
) -> list[Label]:
    related = {
        label: meaning
        for label, meaning in meanings.items()
        if meaning and meaning.analyte == wanted.by_meaning
    }
    has_clear = any(one.certainty == "known" and not one.is_vague for one in related.values())
    own = []
    for label, meaning in meanings.items():
        text = label_text(label)
        is_used = any(map(draft.is_used, (*label, text)))
        if meaning is None:
            if is_used and wanted.by_meaning == "hiv_rna":
                own.append(label)
            elif label in in_copies and not analytes.is_plainly_other(text):
                draft.ask_about_similar("test", text, wanted, "since its results are in copies")
        elif label in related:
            # Beside a clear "HIV viral load", a bare "CV" is likely to be something else.
            is_doubtful = meaning.is_vague and has_clear and label not in in_copies
            if is_used or (meaning.certainty == "known" and not is_doubtful):
                own.append(label)
            elif meaning.certainty != "other":
                draft.ask_about_similar("test", text, wanted, "but not all of its name is known")
    return own


def _in_copies(draft: Draft, tests: Tests, units: Sequence[str]) -> set[Label]:
    found = set()
    for header in units:
        pairs = pl.DataFrame({"test": tests.index, "unit": draft.table.column(header)}).unique()
        named = as_labels(decoded(pairs["unit"], draft.codes.get(header)))
        for test, unit in zip(pairs["test"], named, strict=True):
            if is_copies(parse_unit(unit).key):
                found.add(tests.labels[test])
    return found


def _without_percentages(
    draft: Draft, wanted: Wanted, own: list[Label], tests: Tests, result: str, units: Sequence[str]
) -> list[Label]:
    """Beside a test of counts, a "CD4" with no unit that never passes 100 is not one."""
    cells = draft.table.column(result)

    def values(label: Label) -> Floats:
        parsed = looks.as_results(cells.filter(tests.rows_of([label_text(label)])))
        return parsed.values[parsed.status == Status.MEASURED]

    def says_count(label: Label) -> bool:
        rows = tests.rows_of([label_text(label)])
        has_unit = any(
            looks.filled(draft.table.column(header).filter(rows)).count() for header in units
        )
        return has_unit or analytes.says_count(label)

    found = {label: values(label) for label in own}
    if not any((numbers > _HIGHEST_PERCENT).any() for numbers in found.values()):
        return own
    kept = []
    for label, numbers in found.items():
        text = label_text(label)
        if (
            (numbers > _HIGHEST_PERCENT).any()
            or not len(numbers)
            or says_count(label)
            or draft.is_used(text)
        ):
            kept.append(label)
        elif len(numbers) >= 5 or any(map(says_count, found)):
            draft.seen.append(text)
        else:
            draft.ask_about_similar(
                "test", text, wanted, "but it never passes 100, as a percentage does not"
            )
    return kept
