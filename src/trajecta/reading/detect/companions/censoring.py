"""Columns of codes, such as 0 and 1, that say which results are censored."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from trajecta.cohort.marker import Status
from trajecta.cohort.plan import Source
from trajecta.reading.detect import looks
from trajecta.reading.detect.companions.owners import Owners, share_a_column
from trajecta.reading.parse.labels import NO, YES, folded_labels
from trajecta.reading.parse.results import Parsed
from trajecta.reading.words import names
from trajecta.reading.words.spellings import BLANKS, MISSING
from trajecta.runtime.errors import option, quoted

_OF_CENSORING = re.compile(r"cens(?:or\w*)?\b|\b(?:blo?q|blo?d|bdl|ldl|ll?o[dq] flag)\b")
_OF_DETECTION = re.compile(r"\b(?:(?:[ui]n)?detect(?:able|ed|avel)|below|tnd|lt ?\d+)\b")
_YES_IS_DETECTED = re.compile(r"(?<!not )\bdetect")
_MOST_CODES = 6
_MOST_LIMITS = 5
_ALL_OTHER_CODES = {"*": ""}


def add_stated_codes(owners: Owners) -> None:
    """Those that the option `censor` gives."""
    draft = owners.draft
    if not draft.options.censoring:
        return
    name, codes = draft.options.censoring
    if not (header := draft.stated(name, "censor")):
        return
    found = folded_labels(draft.table.column(header).unique())
    unexplained = sorted(set(found) - {*codes, *BLANKS, header.lower()})
    if len(unexplained) > 1:
        raise draft.table.error(
            f"{option('censor')} does not say what the codes {quoted(unexplained, 5)} mean. "
            "Add them, as in 0=measured.",
            header,
        )
    sources = owners.likeliest(header)
    if not share_a_column(sources):
        raise draft.table.error(
            f"{option('censor')} needs one column of viral loads, or a single marker.", header
        )
    draft.codes[header] = codes | _ALL_OTHER_CODES
    owners.attach(header, "flag_columns", sources)


def add_found_codes(owners: Owners, patient: str | None) -> None:
    """Those whose header speaks of censoring, and whose results show what each code means."""
    draft = owners.draft
    table = draft.table
    for header in draft.unsettled(lambda header: _could_hold_codes(owners, header)):
        sources = owners.likeliest(header)
        meanings = _meanings(owners, header, sources)
        codes = {code: word for code, word in meanings.items() if word is not None}
        if len(codes) == len(meanings) and share_a_column(sources):
            if any(codes.values()):
                draft.codes[header] = codes | _ALL_OTHER_CODES
                owners.attach(header, "flag_columns", sources)
            continue
        if not patient or not _OF_CENSORING.search(names.fold(header)):
            continue
        # A "censored" that is the same on all of a patient's rows is of their survival.
        if looks.changes_within(table.column(patient), table.column(header)):
            doubtful = [code for code in meanings if code not in codes] or list(meanings)
            answer = f"{header}:{doubtful[-1]}=below"
            draft.ask(
                "this may say which results are censored, but its cells do not show how. Give "
                f"{option('censor', answer)} with what each code means, or "
                f"{option('ignore', [header])}.",
                censor=answer,
                column=header,
            )


def _could_hold_codes(owners: Owners, header: str) -> bool:
    words = names.fold(header)
    is_named = _OF_CENSORING.search(words) or _OF_DETECTION.search(words)
    if not is_named or not owners.may_own(header):
        return False
    return looks.filled(owners.draft.table.sample(header)).n_unique() <= _MOST_CODES


def _meanings(owners: Owners, header: str, sources: list[Source]) -> dict[str, str | None]:
    table = owners.draft.table
    rows = owners.rows_of(sources)
    codes = folded_labels(table.column(header).filter(rows)).to_numpy()
    results = looks.as_results(table.column(sources[0].column).filter(rows))
    words = names.fold(header)
    yes_is_low = "below" in words or not _YES_IS_DETECTED.search(words)
    return dict(_censoring_of(codes, results, yes_is_low))


def _censoring_of(
    codes: NDArray[np.str_], results: Parsed, yes_is_low: bool
) -> Iterator[tuple[str, str | None]]:
    """What each code adds to its results: a comparator, nothing, or None if that is not clear.

    Censored results are stored as a limit, so they take few values and lie at one end.
    """
    is_measured = results.status == Status.MEASURED
    numbers = {code: results.values[is_measured & (codes == code)] for code in sorted(set(codes))}
    variety = {code: len(np.unique(own)) for code, own in numbers.items()}
    uncensored = max(numbers, key=lambda code: (variety[code], code in ("0", "no", "")))
    for code, own in numbers.items():
        is_blank = (results.status[codes == code] == MISSING).all()
        if code == uncensored or not code or not (len(own) or is_blank):
            yield code, ""
        elif is_blank:
            says_low = code in (YES if yes_is_low else NO)
            yield code, "not detected" if says_low else ""
        elif variety[code] > _MOST_LIMITS or not variety[uncensored]:
            yield code, None
        elif own.max() <= np.median(numbers[uncensored]):
            yield code, "<"
        elif own.min() >= np.quantile(numbers[uncensored], 0.95):
            yield code, ">"
        else:
            yield code, None
