"""Stack what the tables gave into a Cohort, and settle the account."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from trajecta.cohort.account import Account, MarkerAccount
from trajecta.cohort.cohort import Cohort, Inputs, PatientColumns
from trajecta.cohort.cutting import first_times, windowed
from trajecta.cohort.days import TimeAxis, Window
from trajecta.cohort.marker import Marker, Status
from trajecta.cohort.plan import BY_THE_PLAN, STANDARD_UNITS, MarkerPlan, ReadPlan
from trajecta.reading import limits
from trajecta.reading.options import ReadOptions
from trajecta.reading.parse.extract import Extract
from trajecta.reading.parse.identifiers import what_identifies
from trajecta.reading.parse.patient_columns import per_patient
from trajecta.reading.parse.repeats import merge_repeats
from trajecta.reading.parse.time_columns import on_the_axis
from trajecta.reading.words.units import parse_unit
from trajecta.runtime.arrays import Floats
from trajecta.runtime.errors import TrajectaError, option, quoted
from trajecta.runtime.tiles import map_tiles

_AXES = {
    "dates": "dates",
    "days": "times from a zero",
    "numbers": "numbers of unknown unit",
    "order": "only the order of visits",
}
_SKEWED = 2.5


def assemble(
    extracts: Sequence[Extract],
    numbered: tuple[pl.Series, list[pl.Series]],
    plan: ReadPlan,
    options: ReadOptions,
    inputs: Inputs,
) -> Cohort:
    ids, numbering = numbered
    axis = _common_axis(extracts)

    def stacked(frames: Sequence[Sequence[pl.DataFrame]]) -> pl.DataFrame:
        return pl.concat(
            frame.with_columns(patient=numbers.gather(frame["patient"]))
            for own, numbers in zip(frames, numbering, strict=True)
            for frame in own
        )

    results = {
        name: stacked(
            [part.markers[name].results if name in part.markers else [] for part in extracts]
        )
        for name in sorted({name for extract in extracts for name in extract.markers})
    }
    if axis == "order":
        visits = np.unique(np.concatenate([frame["time"] for frame in results.values()]))
        for name, frame in results.items():
            results[name] = frame.with_columns(time=np.searchsorted(visits, frame["time"]) + 1.0)
    tiles = [
        (name, plan.markers[name], frame, extracts, len(ids)) for name, frame in results.items()
    ]
    finished = list(map_tiles(_finish_marker, tiles, "Sorting results"))
    markers = {marker.name: marker for marker, _ in finished}

    kept, varying, from_origin = [], set(), set()
    histories = {}
    for name in options.patient_columns:
        values = stacked(
            [[part.columns[name]] if name in part.columns else [] for part in extracts]
        )
        column, varies, histories[name] = per_patient(name, values, len(ids), options.decimal)
        varying |= {name} if varies else set()
        if name in options.time_columns:
            column, is_duration = on_the_axis(column, extracts, axis, markers.values(), options)
            from_origin |= {name} if is_duration else set()
        kept.append(column)
    identifying = {
        column.name: what
        for column in kept
        if column.name in options.keep and (what := what_identifies(column, ids))
    }
    account = Account(
        files=[account for extract in extracts for account in extract.accounts],
        markers={marker.name: account for marker, account in finished},
        other_rows=dict(sum((extract.other_rows for extract in extracts), Counter[str]())),
        patients=len(ids),
        shared_ids=sum(extract.shared_ids for extract in extracts),
    )
    limits_of_vl = (marker.plan.lower_limit for marker in markers.values() if marker.kind == "vl")
    origins = first_times(markers.values())
    first_seen = origins.copy()
    is_unwanted = np.zeros(len(ids), bool)
    for part, numbers in zip(extracts, numbering, strict=True):
        np.fmin.at(first_seen, numbers.to_numpy(), part.first_rows)
        unwanted = numbers.to_numpy()[part.unwanted]
        # In a file of results a rule takes rows, and a patient with other results stays.
        is_unwanted[unwanted[np.isnan(origins[unwanted])] if part.markers else unwanted] = True
    whole = Cohort(
        ids=ids,
        markers=markers,
        axis=axis,
        origins=origins,
        first_seen=first_seen,
        window=Window(),
        patient_columns=PatientColumns(
            values=pl.DataFrame(kept),
            timed=frozenset(options.time_columns),
            from_origin=frozenset(from_origin),
            varying=frozenset(varying),
            identifying=identifying,
            histories=histories,
        ),
        lower_limit=next((limit for limit in limits_of_vl if limit is not None), None),
        min_results=options.min_results,
        account=account,
        plan=plan.changed(markers={name: marker.plan for name, marker in markers.items()}),
        inputs=inputs,
        origin_stated=options.origin is not None,
        set_aside={BY_THE_PLAN: is_unwanted},
        unusable_times={name: _unusable_times(name, extracts) for name in markers},
    )
    return _in_window(whole, options)


def _finish_marker(
    name: str, plan: MarkerPlan, results: pl.DataFrame, extracts: Sequence[Extract], patients: int
) -> tuple[Marker, MarkerAccount]:
    parts = [extract.markers[name] for extract in extracts if name in extract.markers]
    units = sorted({unit for part in parts for unit in part.units})
    if len({parse_unit(unit) for unit in units}) > 1:
        raise TrajectaError(
            f"{name!r} comes in the units {quoted(units, 5)} in different files. Give the number "
            f"that brings one to the other, as in {option('units', {units[0]: 'FACTOR'})}."
        )
    plan = plan.changed(
        transform=plan.scale or _transform_of(results),
        unit=STANDARD_UNITS.get(plan.analyte) or next(iter(units), plan.unit),
    )
    left_out = sum((part.left_out for part in parts), Counter[str]())
    results, merged, conflicts = merge_repeats(results, plan)
    offsets = results["patient"].to_numpy().searchsorted(np.arange(patients + 1, dtype=np.uint32))
    times, values, status = (results[column].to_numpy() for column in ("time", "value", "status"))
    for array in (times, values, status, offsets):
        array.flags.writeable = False
    highest = None
    if "highest_value" in results:
        highest = results["highest_value"].to_numpy(), results["highest_status"].to_numpy()
    marker = Marker(
        name,
        plan,
        times=times,
        values=values,
        status=status,
        offsets=offsets,
        read_as_log10=bool(results["log10"].any()),
        highest=highest,
    )
    return marker, MarkerAccount.of(marker, left_out + merged, conflicts)


def _unusable_times(name: str, extracts: Sequence[Extract]) -> Floats:
    parts = [extract.markers[name] for extract in extracts if name in extract.markers]
    return np.concatenate([times for part in parts for times in part.unusable_times])


def _transform_of(results: pl.DataFrame) -> str:
    """For a marker of no stated kind: logarithms, if it is positive with a long upper tail."""
    values = results.filter(status=int(Status.MEASURED))["value"].to_numpy()
    if not len(values) or values.min() < 0:
        return "none"
    median, high = np.quantile(values, [0.5, 0.95])
    return "log10" if median > 0 and high >= _SKEWED * median else "none"


def _common_axis(extracts: Sequence[Extract]) -> TimeAxis:
    axes = {axis: extract.table.place() for extract in extracts for axis in sorted(extract.axes)}
    if len(axes) > 1:
        found = "; ".join(f"{name} has {_AXES[axis]}" for axis, name in axes.items())
        raise TrajectaError(
            f"The times are not on one axis: {found}. Give dates everywhere, or numbers "
            f"everywhere with {option('time_unit')}."
        )
    return next(iter(axes), "days")


def _in_window(whole: Cohort, options: ReadOptions) -> Cohort:
    window = options.window
    starts_before_zero = whole.axis == "days" and (whole.origins < 0).any()
    if window and options.origin is None and starts_before_zero:
        raise TrajectaError(
            "Some times are negative, so it is not clear where the window starts. "
            f"Give {option('origin', 'zero')}, {option('origin', 'first')} or "
            f"{option('origin', 'COL')}."
        )
    cohort = windowed(whole, window)
    for name, marker in cohort.markers.items():
        most = marker.counts.max(initial=0)
        if most > limits.MOST_RESULTS_PER_PATIENT:
            raise TrajectaError(
                f"One patient has {most:,} results of {name!r}, and the limit is "
                f"{limits.MOST_RESULTS_PER_PATIENT:,}. Check that {option('id')} names the "
                "patient's column."
            )
    return cohort
