import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from helpers import done, frame_of, run, simulated, snapshot, written

import trajecta as tj

QUICK = ("--no-report", "--resamples", 0)


@pytest.fixture
def labs(export):
    export.write_csv("labs.csv")
    return "labs.csv"


def test_the_output_folder_accounts_for_every_patient(labs, export):
    done = run("patterns", labs, "--out", "deep/out", *QUICK)
    assert (done.exit_code, "durably suppressed" in done.stdout, "Reading" in done.stderr) == (
        0,
        True,
        True,
    )
    out = Path("deep/out")
    ids = [
        patient
        for name in ("assignments", "excluded")
        for patient in pl.read_csv(out / f"{name}.csv")["patient"]
    ]
    assert sorted(ids) == sorted(set(export["patient_id"]))
    summary = json.loads((out / "summary.json").read_bytes())
    assert (summary["k"], summary["patients_analysed"] + summary["patients_excluded"]) == (5, 200)
    assert summary["reading"] == json.loads(run("inspect", labs, "--json").stdout)
    assert all(
        (out / name).exists() for name in ("model.json", "states.csv", "tables/transitions.csv")
    )


def test_inspect_shows_the_account(labs):
    shown = run("inspect", labs, "--quiet")
    assert shown.stderr == ""
    assert all(
        text in shown.stdout
        for text in (
            "collection_date (dates)",
            "Lower limits",
            "20; 40",
            "left out: missing result",
        )
    )


def test_inspect_shows_what_was_inferred_merged_or_not_understood():
    courses = {patient: [400, 900 + patient] for patient in range(60)} | {"a": ["[b]odd"]}
    frame = frame_of(courses)
    pl.concat([frame, frame.head(1).with_columns(vl=pl.lit("TND"))]).write_csv("labs.csv")
    shown = run("inspect", "labs.csv").stdout
    wanted = ["400, from 60 results", "'[b]odd' in column vl, row 122", "results that disagree"]
    assert [text for text in wanted if text not in shown] == []


def test_options_reach_the_analysis_and_its_model_reads_new_files(labs):
    markers = ("--marker", "cd4_count=log", "--marker", "viral_load=vl")
    options = (
        "--weight",
        "cd4_count=2",
        "--band",
        2,
        "--no-normalize",
        "--sample",
        "all",
        "--seed",
        0,
        "--k",
        3,
    )
    assert run("cluster", labs, "--out", "a", *markers, *options, *QUICK).exit_code == 0
    settings = json.loads(Path("a/summary.json").read_bytes())["settings"]
    assert (settings["weights"]["cd4_count"], settings["distance"][-23:]) == (
        2,
        "not normalised, band 2)",
    )
    assert (
        run("classify", labs, "--model", "a/model.json", "--out", "b", "--no-report").exit_code == 0
    )
    assert pl.read_csv("b/assignments.csv")["cluster"].equals(
        pl.read_csv("a/assignments.csv")["cluster"]
    )


def test_ids_stay_text():
    frame_of(
        {"=1+1": [500] * 3, "<b>": [90] * 3, "-5": [20] * 3, "@x": [1], "[red]a": [30] * 3}
    ).write_csv("labs.csv")
    run("patterns", "labs.csv", "--out", "out", "--k", 2, *QUICK)
    for name, ids in (("assignments", {"'=1+1", "<b>", "-5", "[red]a"}), ("excluded", {"'@x"})):
        assert set(pl.read_csv(f"out/{name}.csv")["patient"]) == ids


@pytest.mark.parametrize(
    "arguments",
    [
        "patterns absent.csv --out out",
        "patterns empty.csv --out out",
        "patterns labs.csv --id who --out out",
        "cluster labs.csv --min-results 99 --out out",
        "cluster labs.csv --k 999 --out out",
        "patterns labs.csv --out labs.csv/out",
        "patterns labs.csv --out labs.csv",
        "cluster labs.csv --marker vl=viral --out out",
        "classify labs.csv --model labs.csv --out out",
        "simulate --out labs.csv",
        "simulate --out out.xlsx",
        "patterns labs.csv --jobs 0 --out out",
    ],
)
def test_bad_input_gives_status_2_and_no_output(labs, arguments):
    written("", "empty.csv")
    done = run(*arguments.split())
    assert (done.exit_code, done.stdout, "Error:" in done.stderr) == (2, "", True)
    assert sorted(path.name for path in Path().iterdir()) == ["empty.csv", "labs.csv"]


def test_overwrite_replaces_only_our_files(labs):
    run("patterns", labs, "--out", "out", *QUICK)
    written("mine", "out/tables/mine.csv")
    assert "give --overwrite" in run("cluster", labs, "--out", "out", *QUICK).stderr
    assert run("cluster", labs, "--out", "out", "--overwrite", *QUICK).exit_code == 0
    assert (Path("out/tables/mine.csv").read_bytes(), Path("out/states.csv").exists()) == (
        b"mine",
        False,
    )
    written("mine too", "out/states.csv")
    before = snapshot("out")
    assert "did not write" in run("patterns", labs, "--out", "out", "--overwrite", *QUICK).stderr
    assert snapshot("out") == before


def test_a_failed_overwrite_restores_the_earlier_results(labs, monkeypatch):
    run("patterns", labs, "--out", "out", *QUICK)
    before, replace = snapshot("out"), Path.replace

    def locked(source, target):
        if source.parts[-2:] == ("new", "summary.json"):
            raise PermissionError(13, "Permission denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", locked)
    assert run("cluster", labs, "--out", "out", "--overwrite", *QUICK).exit_code == 2
    assert snapshot("out") == before


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send Ctrl-C to one process.")
@pytest.mark.parametrize("stage", ["Resampling", "Drawing"])
def test_an_interrupt_leaves_nothing(labs, stage):
    resamples = "100000" if stage == "Resampling" else "0"
    command = [
        sys.executable,
        "-m",
        "trajecta",
        "patterns",
        labs,
        "--out",
        "out",
        "--resamples",
        resamples,
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if stage in line)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode in (130, -signal.SIGINT)
    assert [path.name for path in Path().iterdir()] == [labs]


def python(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | environment,
        capture_output=True,
        check=True,
        text=True,
    ).stdout


@pytest.mark.parametrize(
    ("arguments", "slow"),
    [
        (["--help"], "numpy"),
        (["cluster", "--help"], "numpy"),
        (["patterns", "labs.csv", "--out", "o", "--no-report"], "matplotlib statsmodels"),
        (["classify", "labs.csv", "--out", "o", "--no-report"], "sklearn matplotlib pandas"),
    ],
)
def test_slow_libraries_load_only_when_needed(labs, arguments, slow):
    code = f"import sys; from trajecta.cli import main; main({arguments}, standalone_mode=False)"
    code += "; print(*sys.modules)"
    assert not set(slow.split()) & set(python(code).splitlines()[-1].split())


def test_a_console_without_unicode():
    written("id,day,vl,日本\na,0,500,1", "日本.csv")
    code = "from trajecta.cli import main; main(['inspect', '\\u65e5\\u672c.csv'])"
    assert "??.csv" in python(code, PYTHONIOENCODING="ascii")


def test_simulate_is_seeded_and_its_groups_are_real():
    run("simulate", "--patients", 300, "--seed", 4, "--out", "a.parquet")
    assert pl.read_parquet("a.parquet").equals(tj.simulate_cohort(300, 4))
    found = tj.classify(tj.read_cohort("a.parquet", keep="true_group"), truth="true_group")
    assert found.summary["quality"]["truth"]["ari"] > 0.6


@pytest.mark.parametrize("command", ["patterns", "cluster", "mixture", "classify", "monitor"])
def test_the_common_options_fit_the_first_screen(command):
    lines = run(command, "--help").stdout.splitlines()
    first = "\n".join(lines[:24])
    assert all(text in first for text in ("Common options:", "--out DIR", "--overwrite", "Method:"))
    assert sum("--overwrite" in line for line in lines) == 1


@pytest.mark.parametrize(("switch", "how"), [("--compare", "10-fold"), ("--compare-loo", "loo")])
def test_each_switch_reaches_the_method(switch, how):
    simulated(15)
    done(f"patterns labs.csv {switch} --no-report --resamples 0 --out out")
    assert json.loads(Path("out/summary.json").read_bytes())["settings"]["compare"] == how
    assert Path("out/tables/classifier_comparison.csv").exists()
