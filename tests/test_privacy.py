import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.collections import LineCollection, PathCollection
from scipy.optimize import linprog

import trajecta as tj
from trajecta.publish.suppression import protect

LEAST = 11


@given(st.integers(0, 10**6), st.integers(2, 5), st.integers(2, 5))
def test_no_small_count_can_be_worked_out(seed, height, width):
    counts = np.random.default_rng(seed).choice([0, 0, 1, 3, 10, 11, 12, 40, 300], (height, width))
    small = (counts > 0) & (counts < LEAST)
    hidden = protect(counts, counts, np.zeros(counts.shape, bool), LEAST, crossed=True)
    assert hidden[small].all()
    totals = np.vstack(
        [np.kron(np.eye(height), np.ones(width)), np.kron(np.ones(height), np.eye(width))]
    )
    for line in totals.astype(bool):
        # A total that is itself small is hidden where it stands.
        assert (
            not 0 < counts.ravel()[line & hidden.ravel()].sum() < LEAST
            or counts.ravel()[line].sum() < LEAST
        )
    bounds = [
        (0, None) if is_hidden else (count, count)
        for count, is_hidden in zip(counts.ravel(), hidden.ravel(), strict=True)
    ]
    for cell in np.eye(counts.size)[small.ravel()] if not hidden.all() else ():
        low, high = (
            sign
            * linprog(sign * cell, A_eq=totals, b_eq=totals @ counts.ravel(), bounds=bounds).fun
            for sign in (1, -1)
        )
        assert high - low > 0.99


@pytest.fixture(scope="module", params=[tj.find_patterns, tj.cluster_trajectories, tj.classify])
def published(request, tmp_path_factory):
    frame = tj.simulate_cohort(110, seed=2)
    died = pl.col("age") > 45
    frame = frame.with_columns(
        died=died.cast(pl.Int8), end=pl.col("collection_date").max().over("patient_id")
    )
    cohort = tj.read_cohort(
        frame, keep=["age", "site", "died", "true_group"], keep_times="end", until_day=700
    )
    options = {} if request.param is tj.classify else {"k": 6, "resamples": 3}
    result = request.param(
        cohort,
        min_cell=LEAST,
        describe=["age", "site"],
        truth="true_group",
        event="died=1",
        event_time="end",
        **options,
    )
    out = tmp_path_factory.mktemp("published") / "out"
    result.save(out)
    return result, out


def test_tables_and_summary_show_no_small_count(published):
    result, out = published
    for path in (out / "tables").iterdir():
        table = pl.read_csv(path)
        for name in {"patients", "count", "rows"} & set(table.columns):
            assert not table[name].cast(pl.Int64).is_between(1, LEAST - 1).any(), path.name
    groups, summary = result.tables["groups"], json.loads((out / "summary.json").read_bytes())
    assert groups["patients"].null_count() == groups["share"].null_count() >= 2
    assert summary["patients_analysed"] - groups["patients"].sum() >= LEAST
    assert 0 < len(result.excluded) < LEAST
    assert summary["patients_excluded"] is None
    assert "patients" not in summary["reading"]


def test_a_hidden_group_is_hidden_everywhere(published):
    result, _ = published
    header = result.tables["groups"].columns[0]
    hidden = result.tables["groups"].filter(pl.col("patients").is_null())[header].to_list()
    for name in ("characteristics", "truth", "events"):
        assert result.tables[name].filter(pl.col(header).is_in(hidden))["patients"].count() == 0


def test_no_individual_is_drawn_or_saved(published):
    result, out = published
    for name in result.figure_names:
        if re.search("trajectories|_groups|feature_pairs", name):
            drawn = [item for axes in result.figure(name).axes for item in axes.collections]
            assert not any(isinstance(item, LineCollection | PathCollection) for item in drawn)
    assert not re.search(
        r"n = ([1-9]|10)\)",
        "".join(path.read_text(encoding="utf-8") for path in out.glob("figures/*.svg")),
    )
    assert (
        not (out / "model.json").exists()
        or not json.loads((out / "model.json").read_bytes())["holds_patient_values"]
    )


def test_no_id_or_date_leaves_the_patient_files(clinic):
    tj.find_patterns(clinic, resamples=2, describe=["site"]).save("out")
    for path in Path("out").rglob("*.*"):
        if path.suffix != ".png" and path.stem not in ("assignments", "excluded", "states"):
            assert not re.search(r"SIM-\d|20\d\d-\d\d-\d\d", path.read_text(encoding="utf-8")), path


def test_dates_in_headers_stay_out_of_the_report():
    visits = {f"vl_2020-0{month}-15": 500 for month in (1, 4, 7)}
    tj.classify(tj.read_cohort(pl.DataFrame({"id": ["a"], **visits}))).save("out")
    assert "2020-0" not in Path("out/report.html").read_text(encoding="utf-8")
