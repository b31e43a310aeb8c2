"""What every method must get right."""

import pickle
from pkgutil import resolve_name

import numpy as np
import polars as pl
import pytest
import toy
from helpers import frame_of, labels, refused
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score

import trajecta as tj
from trajecta.methods.registry import METHODS

ESTIMATORS = [*(resolve_name(method.estimator) for method in METHODS.values()), toy.Levels]
COURSES = {"suppressed": (1.3, 1.3), "responding": (5.5, 1.3), "high": (5.5, 5.5)}


@pytest.fixture(params=ESTIMATORS, ids=lambda estimator: estimator.__name__)
def method(request):
    return request.param(k=3, resamples=5)


def planted(visits=(6, 7), each=20, seed=0):
    """Three clear courses. A patient's id starts with the name of theirs."""
    rng = np.random.default_rng(seed)
    courses = {}
    for name, (start, end) in COURSES.items():
        for at in range(each):
            count = rng.integers(*visits)
            levels = np.where(np.arange(count) < count / 3, start, end) + rng.normal(0, 0.1, count)
            courses[f"{name} {at}"] = [round(10**one) if one > 2 else "<50" for one in levels]
    return frame_of(courses)


def recovery(ids, found):
    return adjusted_rand_score([patient.split()[0] for patient in ids], found)


def test_planted_groups(method):
    assert recovery(method.fit(planted()).ids_, method.labels_) == 1
    new = tj.read_cohort(planted(seed=1, each=5))
    both = [*method.ids_, *new.ids]
    assert recovery(both, [*method.labels_, *method.predict(new)]) == 1


def test_a_chosen_k_keeps_planted_groups_apart(method):
    result = tj.analyse(planted(), method.set_params(k=None, resamples=20))
    assert result.summary["quality"]["support"] == "distinct"
    courses = result.assignments.select("cluster", course=pl.col("patient").str.head(4))
    assert courses.n_unique() == result.summary["k"] == method.fit(planted()).k_


def test_uneven_lengths(method):
    assert recovery(method.fit(planted(visits=(4, 30))).ids_, method.labels_) == 1


def test_missing_values_are_missed_visits(method):
    frame = planted(visits=(9, 10))
    is_missed = pl.Series(np.arange(len(frame)) % 7 == 3)
    blank = frame.with_columns(pl.when(~is_missed).then("vl"))
    with_blanks, without = (tj.analyse(one, method) for one in (blank, frame.filter(~is_missed)))
    assert with_blanks.assignments.equals(without.assignments)


def test_every_patient_is_accounted_for(method):
    frame = pl.concat([frame_of({"a none": [None], "b none": [None] * 3}), planted()])
    method.fit(frame)
    assert (
        method.ids_[:2].to_list() == method.excluded_["patient"].to_list() == ["a none", "b none"]
    )
    assert (method.labels_ == -1).tolist() == [True] * 2 + [False] * 60
    assert method.predict(frame).tolist() == method.labels_.tolist()
    nobody = frame_of({"c none": [None]})
    assert (method.predict(nobody).tolist(), np.isnan(method.predict_proba(nobody)).all()) == (
        [-1],
        True,
    )
    probabilities = method.predict_proba(frame)
    assert probabilities.shape == (62, len(method.names_))
    assert np.isnan(probabilities[:2]).all()
    np.testing.assert_allclose(probabilities[2:].sum(axis=1), 1)
    assert probabilities[2:].argmax(axis=1).tolist() == method.labels_[2:].tolist()


def test_one_group(method):
    frame = planted().filter(pl.col("id").str.starts_with("high"))
    result = tj.analyse(frame, method.set_params(k=1))
    assert result.tables["groups"].select("patients", "stability").rows() == [(20, 1)]
    assert tj.analyse(frame, method.set_params(k=None)).summary["quality"]["support"] == "none"


def test_identical_patients(method):
    result = tj.analyse(frame_of({at: ["<50"] * 4 for at in range(12)}), method)
    assert (result.summary["k"], result.tables["groups"]["patients"].to_list()) == (1, [12])
    assert "identical ones are never split" in " ".join(result.notes)
    result.save("out")
    assert len(tj.load_model("out/model.json").predict(planted())) == 60


def test_neither_row_order_nor_threads_matter(method, export):
    one = tj.analyse(export, method.set_params(jobs=1))
    other = tj.analyse(export.sample(fraction=1, shuffle=True, seed=0), method.set_params(jobs=2))
    assert one.assignments.equals(other.assignments)
    assert [
        name for name, table in one.tables.items() if not table.equals(other.tables[name])
    ] == []


def test_ids_do_not_matter(method, export):
    renamed = export.with_columns(pl.col("patient_id").str.reverse())
    one, other = (tj.analyse(frame, method) for frame in (export, renamed))
    header = one.tables["groups"].columns[0]
    assert labels(one, header) == {
        patient[::-1]: group for patient, group in labels(other, header).items()
    }
    assert one.tables["groups"].equals(other.tables["groups"])


def test_the_estimator_and_the_report_agree(method, export):
    result = tj.analyse(export, method)
    assert not hasattr(method, "labels_")
    found = method.fit_predict(export)
    header = result.tables["groups"].columns[0]
    names = [method.names_[label] for label in found if label >= 0]
    assert names == result.assignments[header].cast(pl.String).to_list()


def test_it_clones_and_pickles_without_the_files_other_columns(method):
    frame = planted().with_columns(surname=pl.lit("Secret"))
    frame.write_csv("labs.csv")
    stored = pickle.dumps(method.fit("labs.csv"))
    assert pickle.loads(stored).predict(frame).tolist() == method.labels_.tolist()
    assert b"Secret" not in stored + pickle.dumps(tj.analyse("labs.csv", method))
    again = clone(method)
    assert again.get_params() == method.get_params()
    with refused("Call fit first") as caught:
        again.predict(frame)
    assert isinstance(caught.value, NotFittedError)


def test_a_fit_builds_no_table_and_resamples_only_to_choose(method, monkeypatch):
    def fail(*_, **__):
        raise AssertionError

    monkeypatch.setattr("trajecta.results.section.Section.__init__", fail)
    monkeypatch.setattr("trajecta.results.tables.Measures.__init__", fail)
    assert method.set_params(k=None).fit(planted()).k_ > 1
    monkeypatch.setattr("trajecta.evidence.choice.bootstrap_stability", fail)
    assert method.set_params(k=2).fit(planted()).k_ == 2


@pytest.mark.parametrize("min_cell", [None, 11])
def test_a_private_and_a_public_report_come_from_one_fit(method, export, min_cell):
    options = {"describe": ["age", "site"], "truth": "true_group"}
    first = tj.analyse(export, method, min_cell=None if min_cell else 11, **options)
    derived = pickle.loads(pickle.dumps(first)).with_min_cell(min_cell)
    direct = tj.analyse(export, method, min_cell=min_cell, **options)
    assert derived.summary == direct.summary != first.summary
    assert all(table.equals(direct.tables[name]) for name, table in derived.tables.items())
    assert derived.assignments.equals(first.assignments)
