"""All that a user asked of a reading must have been found, and must have done something."""

from collections.abc import Mapping, Sequence

from trajecta.cohort.cohort import Cohort
from trajecta.cohort.plan import MarkerPlan
from trajecta.reading.options import ReadOptions
from trajecta.reading.parse.extract import Extract
from trajecta.reading.sources.table import Table
from trajecta.runtime.errors import TrajectaError, option, quoted


def check_found(
    extracts: Sequence[Extract], markers: Mapping[str, MarkerPlan], options: ReadOptions
) -> None:
    labels = ", ".join(extract.table.place() for extract in extracts[:5])
    listing = extracts[0].table.listing() if len(extracts) == 1 else ""
    found = {name for extract in extracts for name in extract.markers}
    needed = [name for name, marker in markers.items() if not marker.optional or not found]
    if missing := [name for name in needed if name not in found]:
        raise TrajectaError(
            f"{labels}: no marker {quoted(missing)} was found. Check {option('markers')}.{listing}"
        )
    columns = {name for extract in extracts for name in extract.columns}
    if missing := [name for name in options.patient_columns if name not in columns]:
        raise TrajectaError(f"{labels}: there is no column {quoted(missing)}.{listing}")


def check_options_applied(tables: Sequence[Table], cohort: Cohort, options: ReadOptions) -> None:
    """An option that could do nothing shows that the files are not what the user thinks."""
    formats = {table.format for table in tables}
    kinds = {marker.kind for marker in cohort.markers.values()}
    needs = {
        "lower_limit": ("vl" in kinds, "a viral load"),
        "time_unit": (cohort.axis == "days", "times that are numbers"),
        "date_order": (cohort.axis == "dates", "dates"),
        "sheet": ("workbook" in formats, "a workbook"),
        "encoding": (bool({"text", "statistical file"} & formats), "a text file"),
    }
    for name, (is_met, subject) in needs.items():
        if getattr(options, name) not in (None, (), []) and not is_met:
            raise TrajectaError(f"{option(name)} does nothing without {subject}. Leave it out.")
    # Among several files only some need have a column, but one must.
    named = [("id", name) for name in options.id] + [
        ("time", options.time),
        ("test", options.test),
        ("result", options.result),
        ("censor", options.censoring and options.censoring[0]),
    ]
    for parameter, column in named:
        if column and not any(table.find(column) for table in tables):
            raise TrajectaError(
                f"No file has the column {column!r}, which {option(parameter)} names."
            )
