"""A plan is saved, edited, replayed and kept in a model."""

import json
import pickle
from pathlib import Path

import polars as pl
import pytest
from helpers import (
    QUICK,
    ROOT,
    assigned,
    done,
    frame_of,
    read,
    refused,
    results,
    simulated,
    stopped,
    values_of,
    written,
)
from writers import LAYOUTS

import trajecta as tj

TESTS = """id,day,test,result,unit,site
a,0,HIV-1 RNA,900,copies/mL,Hill
a,9,Viral load,8888,copies/mL,Hill
a,20,Assay 7,1000,IU/mL,Hill
a,30,HIV-1 RNA,750000,copies/mL,Hill
a,40,HIV-1 RNA,low,copies/mL,Hill
b,0,HIV-1 RNA,900,copies/mL,Training
"""


def edit(*pairs, name="plan.toml"):
    text = Path(name).read_text(encoding="utf-8")
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text
        text = text.replace(old, new, 1)
    written(text, name)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_saved_plan_reads_its_file_the_same(layout):
    when = pl.Series([0, 400, 900, 20]).cast(pl.Date).cast(pl.Datetime)
    long = pl.DataFrame(
        {"id": list("aaab"), "when": when, "text": ["900", "NEG", "POS < 20", "70"]}
    )
    LAYOUTS[layout](long).write_csv("labs.csv")
    first = done("inspect labs.csv --json --save-plan plan.toml")
    assert done("inspect labs.csv --json --plan plan.toml --save-plan again.toml") == first
    assert Path("again.toml").read_bytes() == Path("plan.toml").read_bytes()
    assert tj.ReadPlan.load("plan.toml") == tj.read_cohort("labs.csv").plan


def test_a_plan_is_written_with_questions_open_and_its_examples_work():
    assert "'low'" in stopped(f"inspect {written(TESTS)} --save-plan plan.toml")
    text = Path("plan.toml").read_text(encoding="utf-8")
    examples = [
        line
        for line in text.splitlines()
        if line.startswith("# ") and (" = " in line or "[[" in line)
    ]
    edit(
        *(form for line in examples for form in (line, line[2:])),
        '["HIV-1 RNA"]',
        '["HIV-1 RNA", "Assay 7"]',
    )
    cohort = tj.read_cohort("labs.csv", plan="plan.toml")
    assert values_of(cohort) == [900, 600, ">750000", "<50"]
    assert cohort.account.left_out == {"missing result": 1, "left out by the plan": 1}
    assert cohort.lower_limit == 50


def test_what_is_removed_stays_out_and_what_is_new_is_found():
    text = "id,day,test,result\na,0,HIV-1 RNA,900\na,9,Viral load,80\n"
    done(f"inspect {written(text)} --save-plan plan.toml")
    edit('tests = ["Viral load"]', 'tests = ["nothing"]')
    assert values_of(read(text + "a,20,Carga viral,70", plan="plan.toml")) == [900, 70]
    with refused("could be HIV viral load"):
        read(text + "a,20,HIV viral load Zyxo,70", plan="plan.toml")


def test_a_plan_joins_columns_and_labels_figures():
    written(
        '[markers.crp]\ntransform = "log10"\nlabel = "C-reactive protein"\nunit = "mg/L"\n'
        'units = { "mg/dL" = 10 }\n[[tables]]\n'
        '[[tables.results]]\nmarker = "crp"\ncolumn = "old"\nunit = "mg/dL"\n'
        '[[tables.results]]\nmarker = "crp"\ncolumn = "new"\n',
        "plan.toml",
    )
    lines = [
        f"{at},{day},{at + 1 if day else ''},{'' if day else 5}"
        for at in range(3)
        for day in (0, 9, 20)
    ]
    cohort = read("\n".join(["id,day,old,new", *lines]), plan="plan.toml")
    assert values_of(cohort, "crp")[:4] == [5, 10, 10, 5]
    figure = tj.cluster_trajectories(cohort, 2, resamples=0).figure("trajectories_crp")
    assert figure.get_supylabel() == "C-reactive protein (mg/L)"


def test_options_override_a_plan_and_dates_outrank_its_memory():
    plan = read("id,date,seen,vl\na,25/01/2020,1970-01-03,900").plan

    def day(text, **options):
        cohort = read(f"id,date,seen,vl\na,{text},1970-01-03,900", plan=plan, **options)
        return results(cohort, "time")[0][0]

    assert [day("02/01/1970"), day("01/13/1970"), day("02/01/1970", date_order="mdy")] == [
        1,
        12,
        31,
    ]
    assert day("02/01/1970", time="seen") == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[markers.vl]\nanalite = 1", "unknown field `analite`"),
        ('[markers.vl]\nanalyte = "hiv"', "Invalid enum value 'hiv'"),
        ('[markers.vl]\nanalyte = "hiv_rna"\nunit = "IU/mL"', "always converted to copies/mL"),
        ('[markers.vl]\nanalyte = "hiv_rna"\nunits = { "IU/mL" = 0 }', "> 0"),
        ('[[tables]]\n[[tables.results]]\nmarker = "x"\ncolumn = "vl"', "[markers] lacks"),
        ("format = 2", "Upgrade Trajecta"),
        ("id = [", "cannot be used"),
        ("[markers.alt]", "no marker 'alt'"),
    ],
)
def test_a_wrong_plan_names_its_fault(text, message):
    written("id,day,vl\na,0,900")
    assert message in stopped(f"inspect labs.csv --plan {written(text, 'plan.toml')}")


def test_a_plan_is_not_written_over_anything():
    written("id,day,vl\na,0,900")
    written("mine", "plan.toml")
    assert "give --overwrite" in stopped("inspect labs.csv --save-plan plan.toml")
    assert "must end in .toml" in stopped("inspect labs.csv --save-plan labs.csv --overwrite")
    assert Path("plan.toml").read_text(encoding="utf-8") == "mine"


@pytest.mark.parametrize("header", ["vl", "viral_load"])
def test_a_model_remembers_that_its_column_was_log10(header):
    frame_of({at: [1.3 + at % 2 * 3.5 + at / 100] * 3 for at in range(20)}).write_csv("labs.csv")
    frame_of({"a": ["5.0"] * 3}, header).write_csv("one.csv")
    frame_of({"a": [100_000] * 3}, header).write_csv("copies.csv")
    done(f"patterns labs.csv --k 2 --out fit {QUICK}")
    for name in ("one", "copies"):
        done(f"classify {name}.csv --model fit/model.json --no-report --out {name}")
        assert assigned(name, "pattern", "last_result").row(0) == ("SHVL", 100_000)
    assert "may be codes or logarithms" in stopped("classify one.csv --no-report --out none")


def test_a_model_remembers_a_unit_and_asks_about_another():
    def export(unit, factor):
        frame = frame_of({at: [factor * (at + 1)] * 3 for at in range(4)}, "result")
        frame.with_columns(test=pl.lit("bili"), unit=pl.lit(unit)).write_csv("labs.csv")

    export("mg/dL", 1)
    done(f"cluster labs.csv --marker bili=log --k 2 --out fit {QUICK}")
    export("umol/L", 17)
    classify = "classify labs.csv --model fit/model.json --no-report --out new"
    assert "brings 'umol/L' to mg/dL" in stopped(classify)
    done(f"{classify} --unit umol/L=0.0588")
    assert assigned("new")["cluster"].equals(assigned("fit")["cluster"])


def test_a_model_holds_no_id_date_or_path():
    visits = {f"vl_2019-0{month}-15": [900 * month, 30, 40, 50] for month in (1, 4, 7)}
    pl.DataFrame({"id": ["Zed", "Yan", "Xi", "Wu"], **visits}).write_csv("secret.csv")
    done("inspect secret.csv --save-plan plan.toml")
    written(
        Path("plan.toml").read_text(encoding="utf-8")
        + '\n[[tables.leave_out]]\ncolumn = "id"\nvalues = ["Zed"]',
        "plan.toml",
    )
    done(f"patterns secret.csv --plan plan.toml --k 2 --out fit {QUICK}")
    kept = json.dumps(json.loads(Path("fit/model.json").read_bytes())["model"]["intake"]["plan"])
    assert [text for text in ("Zed", "2019", "secret") if text in kept] == []
    done("classify secret.csv --model fit/model.json --no-report --out new")


def test_the_manuals_plan_is_valid():
    page = (ROOT / "docs" / "plans.md").read_text(encoding="utf-8")
    written(page.split("```toml\n")[1].split("```")[0], "plan.toml")
    assert tj.ReadPlan.load("plan.toml").tables[0].results


@pytest.mark.parametrize("most_bytes", [0, 2**24])
def test_a_column_need_not_be_named_at_reading(monkeypatch, most_bytes):
    monkeypatch.setattr("trajecta.reading.read._MOST_BYTES_KEPT", most_bytes)
    export = simulated(60)
    cohort = pickle.loads(pickle.dumps(tj.read_cohort("labs.csv", until_day=900)))
    assert cohort.columns.is_empty()
    options = {"describe": ["age", "sex"], "truth": "true_group"}
    kept = tj.classify(
        tj.read_cohort(export, keep=["age", "sex", "true_group"], until_day=900), **options
    )
    assert (
        tj.classify(cohort, **options)
        .tables["characteristics"]
        .equals(kept.tables["characteristics"])
    )

    export.with_columns(age=1).write_csv("labs.csv")
    if most_bytes:  # A small file is held as it was.
        assert cohort.column("age").min() > 1
    else:
        with refused("has changed since"):
            cohort.column("age")


def test_a_unit_of_time_outlasts_its_header():
    plan = read("id,time,vl\na,2,900", time_unit="weeks").plan
    assert results(read("id,visit_time,vl\na,2,900", plan=plan), "time") == [(14,)]
    assert results(read("id,day,vl\na,2,900", plan=plan), "time") == [(2,)]
