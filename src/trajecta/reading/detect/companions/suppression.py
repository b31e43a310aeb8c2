"""Some exports give a number only if it is high, and say "suppressed" in another column."""

import re

import polars as pl

from trajecta.cohort.plan import Source
from trajecta.reading.detect import looks
from trajecta.reading.detect.companions.owners import Owners
from trajecta.reading.parse.labels import NO, YES, is_among
from trajecta.reading.words import names
from trajecta.reading.words.spellings import MISSING
from trajecta.runtime.errors import option

_SUPPRESSED = r"(?:viral(?:ly)? )?(?:suppressed|suppression|suprimid[oa]|supprimee?)"
_UNDER_A_LIMIT = "below the limit of quantification"


def add_suppression(owners: Owners) -> None:
    draft = owners.draft
    table = draft.table
    if not owners.viral_loads():
        return
    for header in draft.unsettled():
        words = _words_for_suppressed(header, table.sample(header))
        if not words or not owners.may_own(header):
            continue
        sources = owners.likeliest(header)
        if draft.is_used(header):
            codes = sorted(set(map(str.casefold, words)))
            draft.codes[header] = dict.fromkeys(codes, _UNDER_A_LIMIT) | {"*": ""}
            draft.taken.add(header)
            owners.sources += [_for_blanks_of(source, header) for source in sources]
            continue
        rows = owners.rows_of(sources)
        results = looks.as_results(table.column(sources[0].column).filter(rows))
        beside_blanks = table.column(header).filter(rows).filter(results.status == MISSING)
        found = int(is_among(beside_blanks, words).sum())
        # A column that spells out its low results has not left them blank.
        if found > looks.is_censored(results).sum():
            draft.ask(
                f"this says 'suppressed' on {found:,} rows where {sources[0].column!r} is "
                f"blank. Give {option('use', [header])} if those are results under a limit, or "
                f"{option('ignore', [header])} if nobody was tested there.",
                use=[header],
                column=header,
            )


def _words_for_suppressed(header: str, cells: pl.Series) -> list[str]:
    spelt = cells.filter(cells.str.contains(f"(?i)^{_SUPPRESSED}$")).unique().to_list()
    words = names.fold(header)
    if re.search(r"\b(?:un|non |not )supp", words):
        return [*spelt, *NO]
    return [*spelt, *YES] if re.search(r"\bsupp(?:ress\w*)?\b", words) else spelt


def _for_blanks_of(source: Source, header: str) -> Source:
    """A measured 800 copies are "suppressed" too, and must stay as they are."""
    return Source(
        marker=source.marker,
        column=header,
        tests=source.tests,
        time=source.time,
        visit=source.visit,
        where_blank=source.column,
    )
