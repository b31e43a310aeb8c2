"""One list of options serves the estimator, the function and the command."""

import ast
import inspect
import pickle
import re
from dataclasses import fields
from pkgutil import resolve_name
from typing import get_args

import numpy as np
import pytest
from helpers import ROOT, refused, simulated, snapshot, stopped
from scipy.spatial.distance import pdist, squareform

import trajecta as tj
from trajecta.api.request import Request
from trajecta.cli import main
from trajecta.methods.patterns.centres import CENTRES
from trajecta.methods.patterns.options import Centre
from trajecta.methods.registry import METHODS
from trajecta.reading.options import ReadOptions

FUNCTIONS = {
    "patterns": tj.find_patterns,
    "cluster": tj.cluster_trajectories,
    "mixture": tj.fit_mixture,
}
SOURCE = ROOT / "src" / "trajecta"


def defaults(function):
    return {name: one.default for name, one in inspect.signature(function).parameters.items()}


@pytest.mark.parametrize("name", METHODS)
def test_the_function_and_the_command_have_the_estimators_options(name):
    own = resolve_name(METHODS[name].estimator)().get_params()
    assert (own | vars(Request())).items() <= defaults(FUNCTIONS[name]).items()
    flags = {flag.name: flag for flag in main.commands[name].params}
    assert own.keys() - flags.keys() <= {"descriptor", "solver"}
    assert all(flags[one].default == own[one] for one in ("k", "resamples", "seed"))


def test_the_signatures_of_public_methods_can_be_shown():
    """A type that is imported for the checker alone breaks this, unless it is in quotes."""
    shown = {
        (name, member): str(inspect.signature(method))
        for name in tj.__all__
        for member, method in inspect.getmembers(getattr(tj, name), inspect.isfunction)
    }
    assert "Axes" in shown["Result", "figure"]


def test_signatures_name_every_option():
    for name in tj.__all__:
        if name != "TrajectaError":
            parameters = inspect.signature(getattr(tj, name)).parameters.values()
            assert inspect.Parameter.VAR_KEYWORD not in {one.kind for one in parameters}, name
    assert defaults(tj.read_cohort).keys() == {
        "sources",
        *(one.name for one in fields(ReadOptions)),
    }
    assert list(get_args(Centre)) == list(CENTRES)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda data: tj.find_patterns(data, k="4"),
            "k must be a whole number, 1 or more, not '4'",
        ),
        (lambda data: tj.find_patterns(data, until_day=730), "until_day, go to read_cohort"),
        (lambda data: tj.find_patterns(data, k=2.5), "k must be a whole number"),
        (lambda data: tj.find_patterns(data, compare=True), "compare must be one of '10-fold'"),
        (lambda data: tj.find_patterns(data, describe=5), "describe must be a list of names"),
        (lambda data: tj.find_patterns(data, min_cell=True), "min_cell must be a whole number"),
        (lambda data: tj.find_patterns(data, event="sex=F"), "event and event_time go together"),
        (lambda data: tj.ShapeClusters(weights=[1, 2]).fit(data), "weights must be a dict by name"),
        (lambda data: tj.ShapeClusters(weights={"vl": -1}).fit(data), "of numbers, 0 or more"),
        (lambda data: tj.ShapeClusters(normalize="no").fit(data), "True or False, or 'auto'"),
        (lambda data: tj.ShapeClusters(2).fit(data, executor=4), "executor must be"),
        (lambda data: tj.ShapeClusters().fit(np.ones((5, 3))), "frame, not a ndarray"),
        (lambda data: tj.analyse(data, "cluster"), "method must be an estimator"),
        (lambda data: tj.classify(data, tj.classify(data)), "has its model as .model"),
        (lambda data: tj.classify(data).save(None), "out must be the path"),
        (lambda data: tj.classify(data).with_min_cell("11"), "min_cell must be a whole number"),
        (lambda data: tj.classify(data.drop("patient_id")), "Give these options to read_cohort"),
        (lambda data: tj.read_cohort(data, id=0), "id must be a list of names"),
        (lambda data: tj.read_cohort(data, markers=1), "markers must be a dict by name"),
        (lambda data: tj.read_cohort(data, plan={}), "plan must be a ReadPlan"),
        (lambda data: tj.consensus(["tree"]), "SciPy linkage matrix"),
    ],
)
def test_slips_are_refused_in_pythons_words(export, call, message):
    with refused(message):
        call(export)


def test_one_error_in_each_ones_words():
    export = simulated(30)
    assert "--marker-k is 40" in stopped("cluster labs.csv --marker-k 40 --out out")
    with refused("marker_k is 40") as caught:
        tj.cluster_trajectories(export, marker_k=40)
    assert pickle.loads(pickle.dumps(caught.value)).template == caught.value.template


def test_no_command_is_offered_that_keeps_a_wrong_name():
    simulated(30)
    message = stopped("cluster labs.csv --marker bilirubin --out out")
    assert ("Check --marker" in message, "run:" in message) == (True, False)


def test_no_error_has_a_flag_written_into_it():
    written = []
    for path in SOURCE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Raise) and re.search(r"--[a-z]", ast.unparse(node)):
                written.append(path.name)
    assert written == []


def test_an_option_beside_the_preset_wins_even_at_its_usual_value(clinic):
    result = tj.cluster_trajectories(
        clinic, preset="lynch2022", linkage="ward", combine="joint", distance=None, resamples=0
    )
    settings = result.summary["settings"]
    assert (settings["linkage"], settings["combine"], settings["k"]) == ("ward", "joint", 4)


def test_ward_takes_points_and_not_distances():
    points = np.random.default_rng(0).random((6, 6))
    assert tj.ward_linkage(points).shape == (5, 4)
    with refused("looks like a square matrix of distances"):
        tj.ward_linkage(squareform(pdist(points)))


def test_a_pickled_result_saves_the_same_files(export):
    result = tj.find_patterns(export, resamples=2)
    result.save("one")
    pickle.loads(pickle.dumps(result)).save("other")
    assert snapshot("one") == snapshot("other")


def modules_with(pattern):
    paths = SOURCE.rglob("*.py")
    found = (path for path in paths if re.search(pattern, path.read_text(encoding="utf-8")))
    return {path.relative_to(SOURCE) for path in found}


def test_only_publishing_knows_of_small_cells():
    assert {path.parts[0] for path in modules_with("min.cell")} == {"api", "publish"}


def test_nothing_asks_which_method_it_has():
    kinds = "PatternModel|ClusterModel|Mixture|ViralLoadPatterns|ShapeClusters"
    assert (
        modules_with(rf"isinstance\(\w+, .*({kinds})|(==|!=| in) .?\"(patterns?|cluster)\"")
        == set()
    )
