"""Each group's course: drawn, and in medians."""

import numpy as np
import polars as pl

from trajecta.cohort.courses import Courses
from trajecta.cohort.days import DAYS_PER
from trajecta.cohort.intake import Patients
from trajecta.cohort.timeline import Timeline
from trajecta.numerics.scales import to_real
from trajecta.results.figures import Trajectories, file_names
from trajecta.results.membership import Membership
from trajecta.results.section import COURSES, FURTHER, MEMBERS, Answer, Section
from trajecta.results.tables import Measures
from trajecta.results.tabulation import FEWEST_DESCRIBED

_LEVELS = ("start", "end", "lowest", "highest")
_MOST_VISITS = 12


def trajectory_figures(patients: Patients, membership: Membership) -> list[Trajectories]:
    """One for each marker that has results."""
    timeline = Timeline.of(patients)
    return [
        Trajectories(
            name=f"trajectories_{part}",
            caption=f"{courses.label} over time in each group.",
            courses=courses,
            membership=membership,
            timeline=timeline,
            ignores_times=patients.intake.timing == "order" and patients.cohort.axis != "order",
        )
        for marker, part in file_names(list(patients.courses)).items()
        if len((courses := patients.courses[marker]).series)
    ]


def panels_section(patients: Patients, membership: Membership) -> Section:
    figures = trajectory_figures(patients, membership)
    answers = {"4": Answer("Quartiles over time.", figures), "14c": Answer("", figures)}
    return Section(COURSES, figures, answers=answers)


def profiles_section(patients: Patients, membership: Membership) -> Section:
    header = membership.groups.header
    timeline = Timeline.of(patients)
    year = DAYS_PER["years"] if patients.cohort.has_days else 1
    parts = [_medians(courses, membership, year) for courses in patients.courses.values()]
    frame = pl.concat(parts).sort("label", maintain_order=True)
    names = pl.Series(header, membership.groups.names).gather(frame["label"])
    slope = f"slope_per_{timeline.singular}"
    follow_up = f"follow_up_{timeline.unit}"
    figures = (*_LEVELS, "slope", "results", "follow_up")
    in_own_unit = {
        slope: pl.col("slope") * timeline.length / year,
        follow_up: pl.col("follow_up") / timeline.length,
    }
    table = Measures(
        name="profiles",
        title=f"Typical course of each {header}",
        frame=frame.select(names, "marker", *figures, "scale", **in_own_unit),
        note="Medians over patients, of their own first and last results whenever those were "
        f"taken. The groups' descriptions rest on these. A {header} that differs mainly in "
        "results or follow-up reflects attendance.",
        on_page=(header, "marker", *_LEVELS, slope, "scale", "results", follow_up),
        in_summary=True,
        public=(header, "marker", *figures, "scale", *in_own_unit),
        summaries=(*figures, *in_own_unit),
        described=frame["described"].to_numpy(),
        groups=(header,),
        words={
            "start": "First",
            "end": "Last",
            follow_up: f"Follow-up, {timeline.unit}",
            "scale": "Slope's scale",
            "root": "square root",
            "log10(x + 10)": "log10",
        },
    )
    return Section(MEMBERS, [table], answers={"15": Answer("", [table])})


def _medians(courses: Courses, membership: Membership, per: float) -> pl.DataFrame:
    series = courses.series
    centred = series.times - series.spread(series.means(series.times))
    rise = series.sums(centred * (series.values - series.spread(series.first(series.values))))
    lowest, highest = series.extremes()
    patients = pl.DataFrame(
        {
            "label": membership.labels[courses.has_results],
            "start": to_real(series.first(series.values), courses.scale),
            "end": to_real(series.last(series.values), courses.scale),
            "lowest": to_real(lowest, courses.scale),
            "highest": to_real(highest, courses.scale),
            "slope": per * pl.Series(rise) / pl.Series(series.sums(centred**2)),
            "results": series.lengths,
            "follow_up": series.change(series.times),
        }
    )
    medians = patients.fill_nan(None).group_by("label").agg(pl.all().median(), described=pl.len())
    return medians.with_columns(marker=pl.lit(courses.marker.name), scale=pl.lit(courses.scale))


def visits_section(patients: Patients) -> Section:
    timeline = Timeline.of(patients)
    rows = []
    for name, courses in patients.courses.items():
        series = courses.series
        lengths = series.lengths
        for visit in range(min(int(lengths.max(initial=0)), _MOST_VISITS)):
            times = np.sort(series.times[series.offsets[:-1][lengths > visit] + visit])
            times /= timeline.length
            rows.append((name, visit + 1, times.mean(), round(times.std(), 9), len(times)))
    frame = pl.DataFrame(rows, ["marker", "result", "mean", "sd", "described"], orient="row")
    frame = frame.filter(pl.col("described") >= FEWEST_DESCRIBED)
    table = Measures(
        name="visit_times",
        title="When the first results were taken",
        frame=frame.drop("described"),
        note=f"{timeline.label}.",
        public=("marker", "result", "mean", "sd"),
        summaries=("mean", "sd"),
        described=frame["described"].to_numpy(),
        words={"mean": "Mean time", "sd": "SD"},
    )
    return Section(FURTHER, [table], answers={"2": Answer("", [table])})
