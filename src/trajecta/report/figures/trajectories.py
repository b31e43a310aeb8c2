"""Each group's results over time."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, LogNorm, PowerNorm
from matplotlib.ticker import MaxNLocator

from trajecta.analysis.courses import Courses
from trajecta.analysis.outcome import Grouping
from trajecta.cohort.days import DAYS_PER
from trajecta.cohort.series import SeriesSet
from trajecta.report.display import as_printed
from trajecta.report.figures.canvas import (
    FAINT,
    INK,
    MOST_GROUPS,
    Picture,
    panels,
    picture,
    plain,
    real_ticks,
    say,
)
from trajecta.report.publication import Publication
from trajecta.report.suppression import rounded_up
from trajecta.runtime.arrays import Floats, sample_indices

_MOST_LINES, _MOST_DRAWN, _MOST_SMOOTHED = 120, 20_000, 3_000
_BINS = 36


def trajectories(
    publication: Publication, marker: str, grouping: Grouping, colours: dict[str, str]
) -> Picture:
    analysis, least = publication.analysis, publication.min_cell
    courses = analysis.courses[marker]
    everyone = courses.series.take(sample_indices(len(courses.series), _MOST_DRAWN, 0))
    per, time_label = _time_unit(publication, everyone)
    # The extremes are individuals' values, and one outlier would flatten all the rest.
    margin = 0.05 if least else 0.002 * (len(everyone) > _MOST_LINES)
    times, values = (
        _padded(np.quantile(part, [margin, 1 - margin]))
        for part in (everyone.times / per, everyone.values)
    )
    if least:
        times, values = (
            ((0, 1), (0, 1)) if publication.is_too_few else map(_round_ends, (times, values))
        )
    names = grouping.names[:MOST_GROUPS]
    figure, grid = panels(
        len(names), 3 if len(names) in (5, 6, 9) else 4, 2.5, sharex=True, sharey=True
    )
    for label, (name, axes) in enumerate(zip(names, grid, strict=True)):
        members = np.flatnonzero(grouping.labels == label)
        size = "" if publication.hidden.hides(name) else f" (n = {len(members):,})"
        axes.set_title(plain(f"{grouping.prefix}{name}{size}", 24))
        if len(members) < (least or 1):
            say(axes, "too few to show" if len(members) else "no patients")
            continue
        own = courses.series.take(members[sample_indices(len(members), _MOST_DRAWN, 0)])
        own = SeriesSet(own.values, own.times / per, own.offsets)
        if least:
            _band(axes, own, times, colours[name], least)
            continue
        if len(own) > _MOST_LINES:
            _density(axes, own, times, values, colours[name])
        else:
            lines = np.split(np.column_stack([own.times, own.values]), own.offsets[1:-1])
            axes.add_collection(
                LineCollection(
                    lines, color=colours[name], lw=0.9, alpha=min(0.9, 0.15 + 4 / len(own))
                )
            )
            axes.plot(
                *np.concatenate([line[:1] for line in lines]).T, ".", ms=2, color=colours[name]
            )
        _loess(axes, own, times)
    for limit in _limits(publication, marker, courses):
        for axes in grid:
            axes.axhline(limit, color=FAINT, ls="--", lw=0.9)
    if least and any(axes.collections for axes in grid):  # Wide enough for every band.
        values = grid[0].get_ylim()
    grid[0].set(xlim=times, ylim=values)
    grid[0].set_yticks(*real_ticks(courses, *values))
    figure.supxlabel(time_label, fontsize=10)
    figure.supylabel(
        plain(courses.label, 24) + (f" ({plain(courses.unit, 24)})" if courses.unit else ""),
        fontsize=10,
    )
    return figure


def _time_unit(publication: Publication, series: SeriesSet) -> tuple[float, str]:
    cohort = publication.analysis.cohort
    origin = {"first": "the first result", "zero": "time zero"}.get(cohort.window.origin)
    since = f"since {origin or plain(cohort.window.origin)}"
    if not cohort.has_days:
        return (
            1.0,
            f"{'Visits' if cohort.axis == 'order' else 'Time, in the unit of the file,'} {since}",
        )
    unit = "years" if np.quantile(series.times, 0.9) > 2 * DAYS_PER["years"] else "days"
    return DAYS_PER[unit], f"{unit.title()} {since}"


def _padded(ends: Floats) -> tuple[float, float]:
    pad = 0.05 * (ends[1] - ends[0]) or 0.5
    return ends[0] - pad, ends[1] + pad


def _round_ends(ends: tuple[float, float]) -> tuple[float, float]:
    ticks = MaxNLocator(20).tick_values(*ends)
    return ticks[0], ticks[-1]


def _limits(publication: Publication, marker: str, courses: Courses) -> Floats:
    """Where the assay's lower limit lies, if the file gave or implied one."""
    account = publication.analysis.cohort.account.markers[marker]
    named = [] if publication.min_cell else account.lower_limits
    floor = (
        courses.coding.floor if courses.coding.kind == "vl" and courses.scale == "log10" else None
    )
    limit = floor or courses.limit or min(named, default=None)
    return courses.from_real(np.array([limit] if limit else []))


def _density(
    axes: Axes,
    series: SeriesSet,
    times: tuple[float, float],
    values: tuple[float, float],
    colour: str,
) -> None:
    """Shade by the patients' lines, not their points, so that sparse visits leave no stripes."""
    places = np.linspace(*times, 2 * _BINS + 1)
    middles = (places[:-1] + places[1:]) / 2
    counts = np.zeros((_BINS, len(middles)))
    for column, time in enumerate(middles):
        counts[:, column] = np.histogram(_values_at(series, time), _BINS, values)[0]
    shades = LinearSegmentedColormap.from_list("", ["white", colour])
    norm = PowerNorm(
        0.6, 0, np.quantile(counts[counts > 0], 0.97) if counts.any() else 1, clip=True
    )
    axes.imshow(
        counts,
        shades,
        norm,
        aspect="auto",
        origin="lower",
        extent=(*times, *values),
        interpolation="none",
    )


def _values_at(series: SeriesSet, time: float) -> Floats:
    """Where the line of each patient who is followed at this time passes."""
    before = np.flatnonzero((series.times[:-1] <= time) & (series.times[1:] > time))
    before = before[series.offsets[np.searchsorted(series.offsets, before + 1)] != before + 1]
    share = (time - series.times[before]) / (series.times[before + 1] - series.times[before])
    return series.values[before] + share * (series.values[before + 1] - series.values[before])


def _band(
    axes: Axes, series: SeriesSet, times: tuple[float, float], colour: str, least: int
) -> None:
    """The quartiles, at round times when enough patients are followed."""
    moments = MaxNLocator(_BINS).tick_values(*times)
    quartiles = np.full((len(moments), 3), np.nan)
    for at, time in enumerate(moments):
        if len(values := _values_at(series, time)) >= least:
            found = np.quantile(values, [0.25, 0.5, 0.75])
            quartiles[at] = [as_printed("quartile", value) for value in found]
    if np.isnan(quartiles).all():
        say(axes, "too few to show")
        return
    low, middle, high = quartiles.T
    axes.fill_between(moments, low, high, color=colour, alpha=0.5, lw=1)
    axes.plot(moments, middle, color=INK, lw=1.8)


def _loess(axes: Axes, series: SeriesSet, span: tuple[float, float]) -> None:
    from statsmodels.nonparametric.smoothers_lowess import lowess

    at = sample_indices(len(series.times), _MOST_SMOOTHED, 0)
    times, values = series.times[at], series.values[at]
    # Only at times that occur: between a trial's visit days, a local line can swing anywhere.
    places = np.unique(np.quantile(times, np.linspace(0, 0.98, 40), method="lower"))
    places = places[(places >= span[0]) & (places <= span[1])]
    if len(series) < 3 or len(places) < 2:
        return
    # For the same reason, each window must reach past the commonest time.
    commonest = np.unique(times, return_counts=True)[1].max() / len(times)
    share = np.clip(max(2.2 * commonest, 25 / len(times)), 0.3, 1)
    with np.errstate(all="ignore"):
        fitted = lowess(values, times, share, it=0, xvals=places)
    axes.plot(places, fitted, color=INK, lw=1.8)


def successive_results(publication: Publication) -> Picture:
    (courses,) = publication.analysis.courses.values()
    series = courses.series.take(sample_indices(len(courses.series), 5 * _MOST_DRAWN, 0))
    later = np.flatnonzero(series.follows(np.ones(len(series.values), bool)))
    low, high = 0.9, 7.1
    step = ((series.values - low) / (high - low) * _BINS).astype(np.int64)
    patient = series.spread(np.arange(len(series)))[later]
    cells = np.unique(patient * _BINS**2 + step[later] * _BINS + step[later - 1]) % _BINS**2
    counts = np.bincount(cells, minlength=_BINS**2).reshape(_BINS, _BINS)
    least = publication.min_cell or 1
    if publication.min_cell:
        counts = rounded_up(np.where(counts >= least, counts, 0))
    figure = picture(4.6)
    axes = figure.subplots()
    norm = LogNorm(least, max(counts.max(), 10 * least))
    image = axes.imshow(
        np.ma.masked_less(counts, least),
        "viridis",
        norm,
        origin="lower",
        extent=(low, high, low, high),
    )
    axes.axline((low, low), slope=1, color=FAINT, lw=0.8)
    ticks = real_ticks(courses, low, high)
    axes.set_xticks(*ticks, rotation=30, ha="right")
    axes.set_yticks(*ticks)
    axes.set(xlabel="Viral load (copies/mL)", ylabel="The next viral load (copies/mL)")
    figure.colorbar(
        image, cax=axes.inset_axes((1.05, 0, 0.04, 1)), label="Patients", format="{x:,.0f}"
    ).minorticks_off()
    return figure
