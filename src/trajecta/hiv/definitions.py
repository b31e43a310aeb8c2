"""Seven earlier rule-based definitions of viral-load patterns, as Farooq et al. applied them."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from trajecta.numerics.series import SeriesSet
from trajecta.runtime.arrays import Bools

_ROSE_DAY, _ROSE_MARGIN = 720, 180
_24_WEEKS, _32_WEEKS = 168, 224


def first_label(conditions: Mapping[str, Bools], otherwise: str) -> pl.Series:
    """For each patient, the first label whose condition holds."""
    labels = list(dict.fromkeys([*conditions, otherwise]))
    chosen = np.select(list(conditions.values()), range(len(conditions)), labels.index(otherwise))
    return pl.Series(labels, dtype=pl.Enum(labels)).gather(chosen)


def earlier_definitions(copies: SeriesSet) -> dict[str, pl.Series]:
    # Rounded, so that day 168 is day 168 in whatever unit the file gave it.
    days = (copies.times - copies.spread(copies.first(copies.times))).round(8)
    copies = SeriesSet(copies.values, days, copies.offsets)
    return {
        "greub": _greub(copies),
        **_rose(copies),
        "terzian": _terzian(copies),
        "phillips": _phillips(copies),
    }


def _greub(copies: SeriesSet) -> pl.Series:
    days, low = copies.times, copies.values < 50
    ends_pair = low & copies.follows(low) & (days - np.roll(days, 1) <= _24_WEEKS)
    followed = copies.spread(copies.last(days)) - np.roll(days, -1) >= _24_WEEKS
    followed[copies.offsets[1:] - 1] = False
    pair = copies.first_where(ends_pair & followed)
    conditions = {
        "Unspecified": pair == copies.offsets[1:],
        "Viral Failure": copies.last_where(copies.values > 500) > pair,
        "LLVR": copies.last_where(copies.values > 51) > pair,
    }
    return first_label(conditions, "DSVL")


def _rose(copies: SeriesSet) -> dict[str, pl.Series]:
    days = copies.times
    baseline = {"Baseline < 200": copies.first(copies.values) < 200}
    gap = np.abs(days - _ROSE_DAY)
    least = np.minimum.reduceat(gap, copies.offsets[:-1])
    low = copies.values[copies.first_where(gap == copies.spread(least))] < 200
    far = least > _ROSE_MARGIN
    levels = np.log10(copies.values + 1)
    start = copies.first(levels)
    slope = copies.sums(days * (levels - copies.spread(start))) / copies.sums(days**2)
    variants = {
        "rose_omit": {"Omitted": far, "Suppressed": low},
        "rose_failure": {"Suppressed": low & ~far},
        "rose_closest": {"Suppressed": low},
        "rose_regression": {"Suppressed": start + slope * _ROSE_DAY < np.log10(201)},
    }
    return {
        name: first_label(baseline | rules, "Not Suppressed") for name, rules in variants.items()
    }


def _terzian(copies: SeriesSet) -> pl.Series:
    high = copies.values >= 100_000
    conditions = {
        "DSVL": ~copies.any(copies.values > 400),
        "SHVL": copies.any(high & copies.follows(high)),
    }
    return first_label(conditions, "Unspecified")


def _phillips(copies: SeriesSet) -> pl.Series:
    counted = copies.times <= _32_WEEKS
    high = counted & (copies.values >= 500)
    last = copies.last_where(counted)
    all_high = ~copies.any(counted & ~high)
    conditions = {
        "Omitted": (copies.times[last] < _24_WEEKS) | (high[last] & ~all_high),
        "Viral Failure": all_high,
        "Viral Rebound": copies.any(high & copies.follows(high)),
    }
    return first_label(conditions, "Suppressed")
