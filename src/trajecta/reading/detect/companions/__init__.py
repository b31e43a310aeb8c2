"""The columns that qualify a result: comparators, units, limits, censoring and the lab's words."""

from collections.abc import Sequence

from trajecta.cohort.plan import Source
from trajecta.reading.detect.companions import censoring, notes, quantities, suppression
from trajecta.reading.detect.companions.owners import Owners
from trajecta.reading.detect.draft import Draft


def with_companions(
    draft: Draft, sources: list[Source], patient: str | None, tests: Sequence[str]
) -> list[Source]:
    """`tests` are the columns that name each row's test, if the table has any."""
    if not sources:
        return []
    draft.taken |= {header for source in sources for header in source.qualifiers}
    owners = Owners(draft, list(sources), tests)
    # A column takes the first role that fits it, so the surest signs come first.
    censoring.add_stated_codes(owners)
    quantities.add_comparators(owners)
    quantities.add_units(owners)
    quantities.add_limits(owners)
    censoring.add_found_codes(owners, patient)
    notes.add_notes(owners)
    suppression.add_suppression(owners)
    return owners.sources
