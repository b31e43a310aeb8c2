"""Ask about results that are too small to be what their name says."""

from collections.abc import Sequence

import numpy as np

from trajecta.cohort.marker import Status
from trajecta.cohort.plan import Source
from trajecta.reading.parse.cells import Cells
from trajecta.reading.parse.context import Reading
from trajecta.runtime.arrays import Floats
from trajecta.runtime.errors import option

_MANY = 20
_HIGHEST_PERCENT = 100


def check_scale(reading: Reading, cells: Cells, sources: Sequence[Source]) -> None:
    source, parsed = sources[0], cells.parsed
    analyte = reading.markers[source.marker].analyte
    measured = parsed.status == Status.MEASURED
    is_stated = reading.options.markers.get(source.marker) is not None
    if is_stated or source.where_blank or not measured.any():
        return
    values, are_logs = parsed.values[measured], parsed.in_log10[measured].any()
    stored = np.log10(values).round(6) if are_logs and analyte == "hiv_rna" else values
    if stored.max() > _HIGHEST_PERCENT:
        return
    is_many = measured[cells.index].sum() >= _MANY
    if analyte == "hiv_rna":
        doubt = _of_viral_loads(stored, are_logs, is_many, is_new=source.stored_as is None)
    elif analyte == "cd4":
        is_new = source.stored_as is None and "sqrt" not in cells.stored_as.values()
        has_unit = (
            bool(source.unit_columns) or source.iedea_codes or bool(reading.options.plan.tables)
        )
        doubt = _of_cd4(stored, is_new and (is_many or not has_unit))
    else:
        return
    if doubt:
        what, kinds = doubt
        name = source.tests[0] if source.tests else source.column if source.time else source.marker
        others = [
            marker
            for marker in {other.marker for other in reading.plan.results}
            if marker != source.marker
        ]
        answer = {name: kinds[0], **dict.fromkeys(others)}
        offered = " or ".join(option("markers", {name: kind}) for kind in kinds)
        also = " Name the other markers too." if others else ""
        text = f"{what}. Say what they are with {offered}.{also}"
        reading.questions.ask(reading.table.place(source.column), text, markers=answer)


def _of_viral_loads(
    stored: Floats, are_logs: bool, is_many: bool, is_new: bool
) -> tuple[str, list[str]] | None:
    is_whole, is_unsettled = (stored % 1 == 0).all(), is_new and not are_logs
    if is_whole and stored.max() < (5 if are_logs else 10) and (is_many or is_unsettled):
        what = (
            "these viral loads are all whole numbers under 10, so they may be codes or logarithms"
        )
        return what, ["log10-vl", "vl"]
    if is_unsettled and not is_whole and stored.max() < 20:
        return "these viral loads are all under 20, so they may be logarithms", ["ln-vl", "vl"]
    return None


def _of_cd4(values: Floats, is_unsettled: bool) -> tuple[str, list[str]] | None:
    if values.max() < 5 and (values % 1 != 0).any():
        what = "CD4 never exceeds 5 here. If it is in 10^9/L, put that in its header or in a plan"
        return what, ["linear"]
    if is_unsettled:
        what = "CD4 never exceeds 100 here, so it may be a percentage or a square root"
        return what, ["cd4-percent", "sqrt-cd4", "cd4"]
    return None
