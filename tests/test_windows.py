"""Which results a run uses: windows, a model's window, and --as-of."""

import json
from datetime import date, datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import (
    QUICK,
    assigned,
    done,
    frame_of,
    page_in,
    refused,
    resealed,
    simulated,
    stopped,
    summary_in,
    table_in,
    written,
)

import trajecta as tj


def used(options):
    return json.loads(done(f"inspect labs.csv --json {options}"))["results_used"]


@pytest.mark.parametrize(
    ("window", "months"),
    [
        ("--until-day 364", [0, 3, 6]),
        ("--until-day 365", [0, 3, 6, 12]),
        ("--until-day 730", [0, 3, 6, 12, 24]),
        ("--until-day 2y", [0, 3, 6, 12, 24]),
        ("--until-day 24w", [0, 3]),
        ("--from-day 6m --until-day 12M", [6, 12]),
        ("--from-day 183", [12, 24, 25]),
        ("--until-day 182.5", [0, 3]),
    ],
)
def test_a_day_lasts_until_the_next_begins(window, months):
    pl.DataFrame({"id": "a", "month": [0, 3, 6, 12, 24, 25], "vl": 500}).write_csv("labs.csv")
    assert used(window) == len(months)


def test_the_hour_of_a_sample_does_not_move_it_across_the_edge():
    times = [datetime(2021, 1, 1, 15), datetime(2021, 1, 31, 23), datetime(2021, 2, 1, 8)]
    pl.DataFrame({"id": "a", "date": times, "vl": 500}).write_csv("labs.csv")
    assert (used("--until-day 30"), used("--from-day 31")) == (2, 1)


@pytest.mark.parametrize("day", ["soon", "nan", "6mm", "1e999", "1.2.3w"])
def test_a_day_that_is_none_is_refused(day):
    written("id,day,vl\na,0,500")
    assert "such as 24w, 6m or 2y" in stopped(f"inspect labs.csv --until-day {day}")


@pytest.mark.parametrize(("command", "label"), [("patterns", "pattern"), ("cluster", "cluster")])
def test_classify_applies_the_window_of_its_model(command, label):
    simulated()
    done(f"{command} labs.csv --until-day 500 --k 5 --out fit {QUICK}")
    classify = "classify labs.csv --model fit/model.json --no-report --out"
    assert "up to day 500" in done(f"{classify} implied")
    done(f"{classify} stated --until-day 500")
    done(f"{classify} whole --from-day 0")

    assert assigned("implied").equals(assigned("stated"))
    assert assigned("implied", "patient").equals(assigned("fit", "patient"))
    assert (assigned("implied")[label] == assigned("fit")[label]).mean() >= 0.95
    assert len(assigned("whole")) > len(assigned("implied"))
    assert summary_in("implied")["reading"] == summary_in("fit")["reading"]
    predicted = tj.load_model("fit/model.json").predict(tj.read_cohort("labs.csv"))
    assert predicted[label].to_list() == assigned("implied")[label].to_list()


def test_a_model_counts_days_from_its_origin_column():
    courses = {at: [90_000 + at] * 3 + ["TND"] * 3 + [50_000] for at in range(6)}
    frame = frame_of(courses).with_columns(art_day=540)
    frame.write_csv("labs.csv")
    frame.rename({"art_day": "start"}).write_csv("renamed.csv")
    done(f"patterns labs.csv --origin art_day --from-day 0 --until-day 400 --k 1 --out fit {QUICK}")
    classify = "classify --model fit/model.json --no-report --out"
    done(f"{classify} same labs.csv")
    done(f"{classify} other renamed.csv --origin start")

    for folder in ("same", "other"):
        assert assigned(folder, "pattern", "results").unique().rows() == [("DSVL", 3)]
    assert "no column 'art_day'" in stopped(f"{classify} none renamed.csv")
    model = tj.load_model("fit/model.json")
    assert model.predict(tj.read_cohort("labs.csv"))["results"].to_list() == [3] * 6
    with refused("The model counts days from 'art_day'"):
        model.predict(tj.read_cohort("renamed.csv"))


@pytest.mark.parametrize(
    ("markers", "results"),
    [("", 3), ("--marker vl=vl", 4), ("--marker vl=vl --marker cd4=linear", 3)],
)
def test_a_model_opens_its_window_with_the_markers_that_it_was_fitted_with(markers, results):
    frame = frame_of({at: [None, *[500 + at] * 5] for at in range(2)}, step=100)
    frame.with_columns(cd4=400).write_csv("labs.csv")
    done(f"patterns labs.csv --until-day 300 --k 1 --lower-limit 0 {markers} --out fit {QUICK}")
    done("classify labs.csv --model fit/model.json --no-report --out new")
    for folder in ("fit", "new"):
        assert assigned(folder)["results"].to_list() == [results] * 2
    both = tj.read_cohort("labs.csv")
    assert tj.load_model("fit/model.json").predict(both)["results"].to_list() == [results] * 2


def test_a_model_of_the_first_format_keeps_its_window():
    frame = frame_of({"a": [None, "TND", "TND", "TND", 90_000]}, step=100).with_columns(cd4=400)
    frame.write_csv("labs.csv")
    written(resealed("knn5.json", lambda model: model["window"].update(until_day=300)), "old.json")
    done("classify labs.csv --model old.json --no-report --out new")
    assert assigned("new", "pattern", "results").rows() == [("DSVL", 3)]


@pytest.mark.parametrize("command", [f"patterns {QUICK}", "classify --no-report"])
def test_as_of_gives_what_an_export_of_that_day_would(command):
    export = simulated()
    export.filter(pl.col("collection_date") <= date(2021, 6, 30)).write_csv("then.csv")
    done(f"{command} labs.csv --as-of 2021-06-30 --out now")
    done(f"{command} then.csv --as-of 2021-06-30 --out then")

    assert assigned("now").equals(assigned("then"))
    excluded = pl.read_csv("now/excluded.csv")
    assert len(excluded) + len(assigned("now")) == 200
    assert "no usable vl result by 2021-06-30" in excluded["reason"]
    account = summary_in("now")["reading"]
    assert account["rows_read"] == account["results_used"] + sum(account["left_out"].values())
    assert account["left_out"]["after 2021-06-30"] > 0


def test_every_output_states_the_date():
    simulated(60)
    printed = done("patterns labs.csv --as-of 2023-06-30 --resamples 2 --out out")
    assert "As of 2023-06-30" in printed
    assert "As of 2023-06-30" in page_in("out")
    for path in Path("out").rglob("*.*"):
        if path.suffix in (".csv", ".svg") or path.name == "summary.json":
            assert "2023-06-30" in path.read_text(encoding="utf-8"), path
    assert "2023-06-30" not in Path("out/model.json").read_text(encoding="utf-8")


def test_the_status_on_a_date_is_not_that_of_the_window():
    frame_of({"a": ["TND"] * 4 + [9_000, "TND"]}).write_csv("labs.csv")
    done("classify labs.csv --until-day 400 --as-of 800 --no-report --out out")
    row = assigned("out", "pattern", "last_result", "who_status", "days_since_last_result").row(0)
    assert row == ("DSVL", 9_000, "unsuppressed", 80)


def followed(visits="month", end="futime", per=365.25 / 12):
    """Forty patients seen monthly for a year. Half die, between months 13 and 52."""
    patient = np.repeat(np.arange(40), 13)
    return pl.DataFrame(
        {
            "id": patient,
            visits: np.tile(np.arange(13), 40) * (365.25 / 12 if visits == "day" else 1),
            "vl": np.where(patient < 20, 40, 90_000) + patient,
            "died": patient % 2,
            end: (13 + patient) * per,
        }
    )


def survival(end, extra=""):
    return f"patterns labs.csv --event died=1 --event-time {end} --until-day 365 {extra} {QUICK}"


@pytest.mark.parametrize(
    ("frame", "end", "extra"),
    [
        (followed(end="fu_days"), "fu_days", ""),
        (followed(end="SURVDAYS"), "SURVDAYS", "--time-unit months"),
        (followed(end="osyears", per=1 / 12), "osyears", ""),
        (followed(), "futime", "--event-time-unit days"),
        (followed("day", per=1), "futime", "--event-time-unit months"),
        (followed("day"), "futime", ""),
    ],
)
@pytest.mark.parametrize("apart", [False, True])
def test_an_event_time_has_its_own_unit(frame, end, extra, apart):
    frame.drop(["died", end] if apart else []).write_csv("labs.csv")
    frame.select("id", "died", end).unique().write_csv("outcomes.csv")
    done(f"{survival(end, extra)} {'outcomes.csv' if apart else ''} --out out")
    assert table_in("out", "survival")["day"].max() == pytest.approx(52 * 365.25 / 12)


@pytest.mark.parametrize("frame", [followed(), followed("day", per=1), followed("day", per=1 / 12)])
def test_an_event_time_on_another_scale_is_asked_about(frame):
    frame.write_csv("labs.csv")
    assert "with --event-time-unit" in stopped(f"{survival('futime')} --out out")


def test_a_horizon_in_a_header_is_no_unit():
    followed(end="time_5year").write_csv("labs.csv")
    assert "with --event-time-unit" in stopped(f"{survival('time_5year')} --out out")


def test_an_origin_on_another_scale_is_asked_about():
    followed(end="start").write_csv("labs.csv")
    assert "'start_days'" in stopped("inspect labs.csv --origin start")


def test_a_length_of_follow_up_beside_dates_counts_from_the_origin():
    start = pl.date(2015, 1, 1) + pl.duration(days=pl.col("id") * 30)
    frame = followed("day", "fu_days").with_columns(
        date=start + pl.duration(days=pl.col("day").floor())
    )
    frame.drop("day").write_csv("labs.csv")
    assert "Say where it starts" in stopped(f"{survival('fu_days')} --out out")
    done(f"{survival('fu_days')} --origin first --out out")
    assert table_in("out", "survival")["day"].max() == pytest.approx(52 * 365.25 / 12)


def test_units_that_cannot_apply():
    export = simulated(20).with_columns(died=1, futime=900, end=date(2025, 1, 1))
    export.write_csv("labs.csv")
    assert "not on one axis" in stopped(f"{survival('futime')} --out out")
    assert "which have no unit" in stopped(f"{survival('end', '--event-time-unit days')} --out out")


def test_an_event_on_the_landmark_day_or_after_the_date_is_not_counted():
    ends = pl.when(pl.col("id") == 1).then(12).otherwise("fu_months")
    followed(end="fu_months", per=1).with_columns(fu_months=ends).write_csv("labs.csv")
    done(f"{survival('fu_months')} --as-of 2y --out out")
    counts = dict(table_in("out", "events").group_by("outcome").agg(pl.sum("patients")).rows())
    assert counts == {"event": 5, "censored": 34, "not at risk at the landmark": 1}
    assert table_in("out", "survival")["day"].max() < 731
