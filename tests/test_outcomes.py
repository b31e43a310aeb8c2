"""Characteristics and time to event, by group."""

import numpy as np
import polars as pl
import pytest
from helpers import refused
from scipy import stats

import trajecta as tj


def cohort_with(frame=None, **options):
    patient = np.repeat(np.arange(61), 4)
    ill = patient % 2
    frame = (
        pl.DataFrame(
            {
                "id": patient,
                "day": np.tile([0, 100, 200, 900], 61),
                "x": 9.0 * ill + patient / 100,
                "age": 30 + patient,
                "arm": np.array(["a", "b", "c"])[patient % 3],
                "name": patient.astype(str).astype(object) + "x",
                "status": np.array(["alive", "Dead", "moved"])[patient % 3],
                "end": 150 + patient * (40 - 20 * ill),
                "empty": None,
            }
        )
        .filter((pl.col("id") < 60) | (pl.col("day") == 0))
        .with_columns(**frame or {})
    )
    settings = {
        "keep": ["age", "arm", "status", "name", "empty"],
        "keep_times": "end",
        "until_day": 200,
    }
    return tj.read_cohort(frame, markers={"x": "linear"}, **settings | options)


def analysed(cohort=None, **options):
    return tj.cluster_trajectories(cohort or cohort_with(), 2, resamples=0, **options)


def test_characteristics_include_the_excluded():
    table = analysed(describe=["age", "arm"]).tables["characteristics"]
    assert table.filter(variable="age").select("cluster", "patients", "median").rows() == [
        ("1", 30, 59),
        ("2", 30, 60),
        ("Excluded", 1, None),
    ]
    assert table.filter(level="a")["patients"].to_list() == [10, 10, 1]


def test_survival_counts_from_the_landmark():
    result = analysed(event="status=dead", event_time="end")
    patient = np.arange(60)
    end, died = 150 + patient * (40 - 20 * (patient % 2)), patient % 3 == 1
    samples = [
        stats.CensoredData.right_censored(end[own], ~died[own])
        for own in ((patient % 2 == ill) & (end > 200) for ill in (0, 1))
    ]
    assert result.summary["quality"]["log_rank"]["p"] == pytest.approx(
        stats.logrank(*samples).pvalue
    )
    curve = result.tables["survival"].filter(cluster="2")
    np.testing.assert_allclose(curve["survival"], stats.ecdf(samples[1]).sf.evaluate(curve["day"]))
    assert result.tables["events"].filter(outcome="not at risk at the landmark")[
        "patients"
    ].to_list() == [1, 1]
    _, _, drawn, marks = result.figure("survival").axes[0].lines
    in_years = curve.select((pl.col("day") - 200) / 365.25, "survival", "censored")
    np.testing.assert_allclose(drawn.get_xydata(), in_years[:, :2])
    np.testing.assert_allclose(marks.get_xydata(), in_years.filter(censored=1)[:, :2])
    assert drawn.get_drawstyle() == "steps-post"


def test_published_survival_moves_in_steps_of_many_events():
    result = analysed(event="status=dead,moved", event_time="end", min_cell=5)
    steps = result.tables["survival"].filter(cluster="1")["survival"].diff().drop_nulls()
    assert len(steps) > 0
    assert (steps <= -5 / 30).all()


def test_no_event_after_the_landmark():
    cohort = cohort_with({"end": pl.lit(100)}, keep_times={"end": "days"})
    result = analysed(cohort, event="status=dead", event_time="end")
    assert "No event followed the landmark" in result.notes[-1]


def test_requests_that_would_mislead():
    event = {"event": "status=dead", "event_time": "end"}
    for cohort, options, message in [
        (cohort_with(until_day=None), event, "would be biased"),
        (cohort_with({"end": pl.col("day") + 500}), event, "changes within patients"),
        (None, event | {"event": "status=died"}, "No patient has status=died"),
        (None, event | {"event": "status"}, "--event must look like"),
        (None, event | {"event_time": "ended"}, "there is no column 'ended'"),
        (None, {"event": "status=dead"}, "go together"),
        (None, {"describe": "name"}, "could identify them"),
        (None, {"truth": "empty"}, "is empty for all"),
    ]:
        with refused(message):
            analysed(cohort, **options)


def test_the_words_that_count_as_censored_are_shown_but_not_published():
    result = analysed(event="status=dead", event_time="end")
    assert "These statuses count as censored: 'alive', 'moved'." in result.notes
    assert "moved" not in " ".join(result.with_min_cell(5).notes)
