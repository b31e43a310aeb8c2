"""How well shape clusters recover known groups. The defaults were tuned on seeds under 100."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
from designs import (
    ARTEFACTS,
    CLINICS,
    CONTINUA,
    MOSTLY_SUPPRESSED,
    NO_GROUPS,
    RECOVERY,
    SEPARATED,
    SHAPES,
    cohort_of,
)
from measuring import SCRATCH, SHARED, job, stored, target
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score, confusion_matrix

import trajecta as tj

SEEDS = range(3_000, 3_010)
SETTINGS = {"map": {}, "tree": {"partition": "tree"}}
OF_THE_PAPER = {"consensus": {"combine": "consensus"}, "preset": {"preset": "lynch2022"}}


def score(cohort, k, **options):
    fitted = tj.ShapeClusters(k, **options).fit(cohort)
    is_in = fitted.labels_ >= 0
    return adjusted_rand_score(cohort.columns.to_series().filter(is_in), fitted.labels_[is_in])


def _mean_scores(design, settings):
    cohorts = [cohort_of(design, seed) for seed in SEEDS]
    return {
        setting: np.mean([score(cohort, design.groups, **options) for cohort in cohorts])
        for setting, options in settings.items()
    }


def _print_row(name, row):
    print(f"    {name}:", ", ".join(f"{key} {value:.2f}" for key, value in row.items()), flush=True)


def for_tslearn(frame):
    """The same transforms and floor as ours, with both markers standardised."""
    scaled = frame.select("id", pl.col("log10_vl").clip(np.log10(50)), pl.col("cd4").sqrt())
    scaled = scaled.with_columns(
        (pl.exclude("id") - pl.exclude("id").mean()) / pl.exclude("id").std()
    )
    return [patient.drop("id").to_numpy() for patient in scaled.partition_by("id")]


def _by_tslearn(design):
    frames = [design.draw(seed) for seed in SEEDS]
    inputs = stored([(design.groups, for_tslearn(frame)) for frame in frames])
    job("tslearn_labels", inputs, SCRATCH / "labels.json", peer=True)
    found = json.loads((SCRATCH / "labels.json").read_bytes())
    truths = [frame.unique("id", maintain_order=True)["truth"] for frame in frames]
    return np.mean(list(map(adjusted_rand_score, truths, found, strict=True)))


def recovery():
    print("Mean adjusted Rand index at the true k")
    rows = {}
    for name, design in RECOVERY.items():
        rows[name] = _mean_scores(design, SETTINGS | OF_THE_PAPER)
        rows[name]["tslearn"] = _by_tslearn(design)
        _print_row(name, rows[name])
    mean = pl.DataFrame(list(rows.values())).mean().row(0, named=True)
    _print_row("mean", mean)
    target("the map's mean ARI on the designs", mean["map"], least=0.9)
    target("map less preset", mean["map"] - mean["preset"], least=0.1)
    target("map less tslearn", mean["map"] - mean["tslearn"], least=0)
    for name, design in (CLINICS | MOSTLY_SUPPRESSED | SHAPES).items():
        rows[name] = _mean_scores(design, SETTINGS)
        _print_row(name, rows[name])
    target("the map's mean ARI on clinics", np.mean([rows[one]["map"] for one in CLINICS]), 0.9)
    target("map less tree, at worst", min(row["map"] - row["tree"] for row in rows.values()), -0.05)


def probabilities():
    print("The mean probability that is claimed, and the share of patients who are right")
    excess = {}
    for name, design in (RECOVERY | CLINICS | SHAPES).items():
        runs = []
        for seed in SEEDS:
            cohort = cohort_of(design, seed)
            chances = tj.ShapeClusters(design.groups).fit(cohort).predict_proba(cohort)
            counts = confusion_matrix(cohort.columns["truth"].cast(int), chances.argmax(axis=1))
            right = counts[linear_sum_assignment(-counts)].sum() / len(cohort)
            runs.append((chances.max(axis=1).mean(), right))
        claimed, right = np.mean(runs, axis=0)
        excess[name] = claimed - right
        _print_row(name, {"claimed": claimed, "right": right})
    target("claimed less right, mean", np.mean(list(excess.values())), least=-0.05, most=0.05)
    target("claimed less right, on the worst design", max(map(abs, excess.values())), most=0.05)


def real_cohorts():
    data = SHARED / "data"
    liver = {"bili": "log", "albumin": "linear"}
    shapes = pl.read_csv(data / "cbf_train.csv").drop("label").with_row_index("id")
    shapes = shapes.unpivot(index="id", variable_name="day", value_name="x")
    names = ("rochester", "actg315", "trial646", "imss_vl_wide", "imss_cd4_wide")
    return {name: tj.read_cohort(data / f"{name}.csv") for name in names} | {
        "pbcseq": tj.read_cohort(data / "pbcseq.csv", markers=liver),
        "pbcseq to day 730": tj.read_cohort(data / "pbcseq.csv", markers=liver, until_day=730),
        "cbf": tj.read_cohort(
            shapes.with_columns(pl.col("day").str.slice(1)), markers={"x": "linear"}
        ),
    }


def _without(cohort, patients):
    """The same cohort, in which these patients have no results."""
    markers = {
        name: marker.keep(~np.isin(np.repeat(np.arange(len(cohort)), marker.counts), patients))
        for name, marker in cohort.markers.items()
    }
    return replace(cohort, markers=markers)


def _without_a_few(cohort, method):
    """The mean ARI with the full run, when 1% of patients are left out."""
    full = method.fit(cohort).labels_
    analysed = np.flatnonzero(full >= 0)
    scores = []
    for seed in SEEDS:
        gone = np.random.default_rng(seed).choice(analysed, max(1, len(analysed) // 100), False)
        again = method.fit(_without(cohort, gone)).labels_
        scores.append(adjusted_rand_score(full[again >= 0], again[again >= 0]))
    return np.mean(scores)


def steadiness():
    print("ARI with the full run when 1% of patients are left out, over k = 2 to 5")
    rows = {}
    for name, cohort in real_cohorts().items():
        rows[name] = {
            setting: np.mean(
                [_without_a_few(cohort, tj.ShapeClusters(k, **options)) for k in range(2, 6)]
            )
            for setting, options in SETTINGS.items()
        }
        _print_row(name, rows[name])
    mean = pl.DataFrame(list(rows.values())).mean().row(0, named=True)
    _print_row("mean", mean)
    target("the map's steadiness", mean["map"], least=0.9)
    target("on pbcseq to day 730", rows["pbcseq to day 730"]["map"], least=0.9)


def choice():
    print("The share of runs with the true k")
    for name, designs, least in (("separated", SEPARATED, 0.95), ("overlapping", RECOVERY, 0.7)):
        is_right = [
            tj.ShapeClusters().fit(cohort_of(design, seed)).k_ == design.groups
            for design in designs.values()
            for seed in SEEDS
        ]
        target(f"the true k, for {name} groups", np.mean(is_right), least=least)


def _supported(designs):
    shares = []
    for name, design in designs.items():
        results = [tj.cluster_trajectories(cohort_of(design, seed), resamples=0) for seed in SEEDS]
        shares.append(np.mean([one.summary["quality"]["support"] != "none" for one in results]))
        print(f"    {name}: {shares[-1]:.0%}", flush=True)
    return np.mean(shares)


def verdict():
    print("The share of runs that are given support")
    target("support without groups", _supported(NO_GROUPS | CONTINUA | ARTEFACTS), most=0.1)
    target("support for clinics", _supported(CLINICS), least=0.95)
    target("support for separated groups", _supported(SEPARATED), least=0.95)
    _supported(RECOVERY)


def sampling():
    print("Sampling, on 20,000 simulated patients")
    lost = []
    for seed in SEEDS:
        cohort = tj.read_cohort(tj.simulate_cohort(20_000, seed), keep="true_group")
        exact, sampled = score(cohort, 5, sample="all"), score(cohort, 5)
        print(f"    ARI {exact:.3f} exact, {sampled:.3f} sampled", flush=True)
        lost.append(exact - sampled)
    target("ARI lost, mean", np.mean(lost), most=0.03)
    target("ARI lost, worst", max(lost), most=0.03)
