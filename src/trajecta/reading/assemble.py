"""Stack what the files gave into a Cohort, and settle the account."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from trajecta.cohort.account import Account, MarkerAccount
from trajecta.cohort.cohort import Cohort
from trajecta.cohort.cutting import first_times, windowed
from trajecta.cohort.days import DAYS_PER, TimeAxis, Window
from trajecta.cohort.marker import Marker
from trajecta.reading import limits
from trajecta.reading.extract import Extract
from trajecta.reading.identifiers import what_identifies
from trajecta.reading.options import ReadOptions
from trajecta.reading.patient_columns import per_patient
from trajecta.reading.repeats import merge_repeats
from trajecta.reading.time_columns import check_scale
from trajecta.runtime.errors import TrajectaError, quoted
from trajecta.runtime.tiles import map_tiles

_MOST_LISTED = 1_000
_AXES = {
    "dates": "dates", "days": "times from a zero", "numbers": "numbers of unknown unit",
    "order": "only the order of visits",
}  # fmt: skip


def assemble(files: Sequence[Extract], options: ReadOptions, sources: Sequence[Path]) -> Cohort:
    ids, numbering = _number_patients(files, options)
    axis = _common_axis(files)

    def stacked(frames: Sequence[pl.DataFrame | None]) -> pl.DataFrame:
        return pl.concat(
            frame.with_columns(patient=numbers.gather(frame["patient"]))
            for frame, numbers in zip(frames, numbering, strict=True)
            if frame is not None
        )

    kept = {
        name: per_patient(
            name, stacked([f.columns.get(name) for f in files]), len(ids), options.decimal
        )
        for name in options.patient_columns
    }
    columns = pl.DataFrame([column for column, _ in kept.values()])
    results = {
        name: stacked([f.markers[name].results if name in f.markers else None for f in files])
        for name in sorted({name for file in files for name in file.markers})
    }
    for name in results:
        _account_for_unreadable(name, files)
    if axis == "order":
        visits = np.unique(np.concatenate([frame["time"] for frame in results.values()]))
        for name, frame in results.items():
            results[name] = frame.with_columns(time=np.searchsorted(visits, frame["time"]) + 1.0)

    tiles = [(name, frame, files, len(ids)) for name, frame in results.items()]
    finished = list(map_tiles(_finish_marker, tiles, "Sorting results"))
    markers = {marker.name: marker for marker, _ in finished}
    accounts = {marker.name: account for marker, account in finished}
    for name in sorted({name for file in files for name in file.unitless}):
        if unit := _unit_of_visits(files, name):
            columns = columns.with_columns(columns[name] * DAYS_PER[unit])
            check_scale(columns[name], unit, markers.values(), name not in options.keep_times)
    other_rows = dict(sum((file.other_rows for file in files), Counter[str]()))
    whole = Cohort(
        ids=ids,
        markers=markers,
        axis=axis,
        origins=first_times(markers.values()),
        window=Window(),
        columns=columns,
        timed=frozenset(options.time_columns),
        varying=frozenset(name for name, (_, varies) in kept.items() if varies),
        identifying={
            name: what for name in options.keep if (what := what_identifies(columns[name], ids))
        },
        lower_limit=options.lower_limit,
        min_results=options.min_results,
        account=Account([file.account for file in files], accounts, other_rows, len(ids)),
        sources=tuple(sources),
        origin_stated=options.origin is not None,
    )
    return _in_window(whole, options)


def _finish_marker(
    name: str, results: pl.DataFrame, files: Sequence[Extract], patients: int
) -> tuple[Marker, MarkerAccount]:
    parts = [file.markers[name] for file in files if name in file.markers]
    left_out = sum((part.left_out for part in parts), Counter[str]())
    results, merged, conflicts = merge_repeats(results, parts[0].kind)
    marker = _marker(name, parts[0].kind, results, patients)
    return marker, MarkerAccount.of(marker, left_out + merged, conflicts)


def _number_patients(
    files: Sequence[Extract], options: ReadOptions
) -> tuple[pl.Series, list[pl.Series]]:
    """All ids in order, and for each file the place of its own ids among them."""
    ids = pl.concat(file.ids for file in files).alias("patient")
    if options.id_case != "distinct":
        lower = ids.str.to_lowercase() if ids.str.contains(r"\p{Ll}").any() else ids
        if not lower.equals(ids) and lower.n_unique() < ids.n_unique():
            if options.id_case is None:
                raise TrajectaError(
                    f"{quoted(file.account.name for file in files)}, column "
                    f"{files[0].account.id_column!r}: some ids differ only in letter case. Give "
                    "--id-case same if they are one patient's, or --id-case distinct if not."
                )
            ids = ids.to_frame().select(pl.first().min().over(lower)).to_series()
    order = ids.arg_sort().to_numpy()
    whole = ids.gather(order).cast(pl.Int64, strict=False)
    if not whole.has_nulls():  # 9 comes before 10.
        order = order[np.argsort(whole.to_numpy(), kind="stable")]
    ordered = ids.gather(order)
    is_new = ordered.ne_missing(ordered.shift()).to_numpy()
    numbers = np.empty(len(ids), np.uint32)
    numbers[order] = np.cumsum(is_new) - 1
    parts = np.split(numbers, np.cumsum([len(file.ids) for file in files[:-1]], dtype=np.int64))
    return ordered.filter(is_new), list(map(pl.Series, parts))


def _common_axis(files: Sequence[Extract]) -> TimeAxis:
    axes = {axis: file.account.name for file in files for axis in sorted(file.axes)}
    if len(axes) > 1:
        found = "; ".join(f"{name} has {_AXES[axis]}" for axis, name in axes.items())
        raise TrajectaError(
            f"The times are not on one axis: {found}. Give dates everywhere, or numbers "
            "everywhere with --time-unit."
        )
    return next(iter(axes), "days")


def _in_window(whole: Cohort, options: ReadOptions) -> Cohort:
    window = options.window
    starts_before_zero = whole.axis == "days" and (whole.origins < 0).any()
    if window and options.origin is None and starts_before_zero:
        raise TrajectaError(
            "Some times are negative, so it is not clear where the window starts. "
            "Give --origin zero, --origin first or --origin COL."
        )
    cohort = windowed(whole, window)
    for name, marker in cohort.markers.items():
        most = marker.counts.max(initial=0)
        if most > limits.MOST_RESULTS_PER_PATIENT:
            raise TrajectaError(
                f"One patient has {most:,} results of {name!r}, and the limit is "
                f"{limits.MOST_RESULTS_PER_PATIENT:,}. Check that --id names the patient's column."
            )
    return cohort


def _unit_of_visits(files: Sequence[Extract], column: str) -> str | None:
    """The unit for a per-patient time that states none, if the visits' times have one."""
    units = {file.account.time_unit for file in files if file.markers}
    if units == {"numbers of unknown unit"}:
        return None
    if len(units) == 1 and units <= set(DAYS_PER):
        return units.pop()
    raise TrajectaError(
        f"The times are not on one axis: {column!r} has numbers of unknown unit, and the visits "
        f"have {' and '.join(sorted(units))}. Give dates everywhere, or numbers everywhere with "
        "the unit in their header or in --event-time-unit."
    )


def _account_for_unreadable(name: str, files: Sequence[Extract]) -> None:
    """List a few cells that were not understood; stop at more than a few."""
    holders = [file for file in files if name in file.markers]
    parts = [file.markers[name] for file in holders]
    cells = pl.concat(part.unreadable for part in parts)
    filled = sum(len(p.results) + p.left_out.total() - p.left_out["missing result"] for p in parts)
    if len(cells) > limits.MOST_UNREADABLE_SHARE * filled:
        file, column, row, _ = cells.row(0)
        commonest = cells.group_by("text").len().sort("len", "text", descending=[True, False])
        listed = ", ".join(f"{text!r} ({count:,})" for text, count in commonest.head(5).rows())
        raise TrajectaError(
            f"{file}, column {column!r}, row {row}: this result is not understood. That holds for "
            f"{len(cells):,} of {filled:,}, which is over 1%. The commonest: {listed}. Correct "
            "them, or say what they mean with --result-map FILE."
        )
    for holder in holders:
        listing = holder.markers[name].unreadable.drop("file").head(_MOST_LISTED)
        holder.account.unreadable += listing.to_dicts()


def _marker(name: str, kind: str, frame: pl.DataFrame, patients: int) -> Marker:
    offsets = frame["patient"].to_numpy().searchsorted(np.arange(patients + 1, dtype=np.uint32))
    times, values, status = (frame[column].to_numpy() for column in ("time", "value", "status"))
    for array in (times, values, status, offsets):
        array.flags.writeable = False
    return Marker(name, kind, times, values, status, offsets, bool(frame["log10"].any()))
