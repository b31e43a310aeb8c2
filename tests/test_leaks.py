"""Nothing that identifies a patient, or gives a hidden count, leaves by any published file."""

import json
import re
from datetime import date, timedelta
from itertools import combinations_with_replacement
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from helpers import (
    QUICK,
    assigned,
    done,
    frame_of,
    page_in,
    simulated,
    stopped,
    summary_in,
    table_in,
)
from recovering import recovered

import trajecta as tj

LEAST = 11
PRIVATE = ("assignments.csv", "excluded.csv", "states.csv")


def published(folder):
    """All the text that may leave the building."""
    paths = [path for path in Path(folder).rglob("*.*") if path.suffix in (".csv", ".json", ".svg")]
    texts = [path.read_text(encoding="utf-8") for path in paths if path.name not in PRIVATE]
    return "\n".join([*texts, page_in(folder) if Path(folder, "report.html").exists() else ""])


def with_column(name, value_of, patients=60):
    frame = frame_of({at: [30 + 900 * at] * 3 for at in range(patients)})
    values = [value_of(at) for at in range(patients) for _ in range(3)]
    frame.with_columns(pl.Series(name, values, strict=False)).write_csv("labs.csv")


def born(at):
    return date(1960, 1, 15) + timedelta(400 * (at % 10))


@pytest.mark.parametrize("option", ["--describe", "--truth"])
@pytest.mark.parametrize(
    ("name", "value_of"),
    [
        ("mrn", lambda at: 40_000_000 + 7_919 * at),
        ("x", lambda at: 40_000_000 + 7_919 * at),
        ("x", lambda at: 2_001 + at),
        ("x", lambda at: f"Contact {at}" if at < 12 else None),
        ("x", lambda at: int(f"{born(at):%Y%m%d}")),
        ("x", lambda at: f"{born(at):%d %b %Y}"),
        ("x", lambda at: f"{born(at):%Y-%m}"),
        ("dob", lambda at: 22_000 + at % 10),
        ("surname", lambda at: f"Family {at % 4}"),
        ("ContactName", lambda at: f"Family {at % 4}"),
        ("x", lambda at: f"started {born(at)}"),
        ("clinician", lambda at: f"Family {at % 4}"),
        ("pharmacist_name", lambda at: f"Family {at % 4}"),
        ("start_date", lambda at: 43_000 + at % 3),
        ("partner_id", lambda at: at // 20 + 5),
    ],
)
def test_columns_that_identify_are_refused(option, name, value_of):
    with_column(name, value_of)
    assert "could identify them" in stopped(f"classify labs.csv --id id {option} {name} --out out")


@pytest.mark.parametrize(
    ("name", "value_of"),
    [
        ("site_id", lambda at: 10_401 + at % 3),
        ("facility_name", lambda at: f"Clinic {at % 3}"),
        ("has_phone", lambda at: ("yes", "no")[at % 2]),
        ("baseline_vl", lambda at: 20_001 + 997 * at),
        ("platelets", lambda at: 150_001 + 3_001 * at),
        ("age_at_index_date", lambda at: 20 + at),
        ("up_to_date", lambda at: ("yes", "no")[at % 2]),
        ("dose", lambda at: ("300/200/25", "600/300/50")[at % 2]),
        ("address_type", lambda at: ("urban", "rural")[at % 2]),
        ("era", lambda at: ("2005-09", "2010-14")[at % 2]),
        ("birth_year", lambda at: 1950 + at % 40),
        ("age", lambda at: 20 + at),
        ("band", lambda at: ("0-1999", "2000-2999")[at % 2]),
    ],
)
def test_ordinary_columns_are_described(name, value_of):
    with_column(name, value_of)
    done(f"classify labs.csv --describe {name} --no-report --out out")
    assert "(other)" not in table_in("out", "characteristics")["level"].cast(pl.String)


@pytest.mark.parametrize("option", ["--describe", "--truth"])
@pytest.mark.parametrize(
    "value_of", [lambda at: f"Secret{at // 3}", lambda at: f"Secret{at}" if at < 3 else "A"]
)
def test_a_value_that_few_patients_have_is_not_named(option, value_of):
    with_column("x", value_of)
    printed = done(f"classify labs.csv {option} x --no-report --out out")
    assert "Secret" not in printed + published("out")


@pytest.mark.parametrize(("name", "value"), [("x", "PX07"), ("x", "via PX07"), ("met_PX07", "no")])
def test_a_patients_id_is_refused_wherever_it_stands(name, value):
    frame = frame_of({f"PX{at:02}": [500 + at] * 3 for at in range(20)})
    frame.with_columns(pl.lit(value).alias(name)).write_csv("labs.csv")
    assert "patient ids" in stopped(f"classify labs.csv --describe {name} --out out")


def test_no_quartile_is_one_patients_own_value():
    frame = frame_of({at: [500] * (3 if at else 1) for at in range(10)} | {"x": [20] * 3})
    ages = pl.col("id").cast(pl.Int64, strict=False).fill_null(-9) + 77.123456
    frame.with_columns(age=ages).write_csv("labs.csv")
    done("classify labs.csv --describe age --lower-limit 0 --out out")
    assert table_in("out", "characteristics")["median"].drop_nulls().to_list() == [82.12]
    assert not re.search(r"\b(77|68)\.12?\b", page_in("out"))


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y%m%d", "%d.%m.%Y", "%Y_%m"])
@pytest.mark.parametrize("options", ["", "--min-cell 11"])
def test_dates_in_headers_stay_out(form, options):
    labels = [f"{date(2019, month, 15):{form}}" for month in (1, 6, 11)]
    columns = {f"cd4_{label}": 300 + np.arange(30) for label in labels}
    weights = {f"weight {label}": 50 + np.arange(30) for label in labels[:2]}
    pl.DataFrame({"id": range(30), **columns, **weights}).write_csv("labs.csv")
    described = [word for name in weights for word in ("--describe", name)]
    printed = done(f"cluster labs.csv --k 2 {options} --out out {QUICK}", *described)
    text = re.sub(r"[0-9a-f]{64}|\.\d{7,}", "", printed + published("out"))
    assert "2019" not in text
    assert table_in("out", "characteristics")["variable"].n_unique() == 2


def test_the_text_of_a_cell_stays_out_of_the_summary():
    frame_of({at: [500 + at] * 3 for at in range(50)} | {"a": ["ring Mrs Secret"]}).write_csv(
        "labs.csv"
    )
    done("classify labs.csv --no-report --out out")
    assert "Secret" not in published("out")
    assert summary_in("out")["reading"]["files"][0]["unreadable"] == [{"column": "vl", "row": 152}]


def test_no_floor_or_limit_is_one_patients_value():
    courses = {at: [900 + at, 1_000, 1_100] for at in range(30)} | {"a": [0, 246, "<731"]}
    frame_of(courses, "x").write_csv("labs.csv")
    done("cluster labs.csv --marker x=log --k 1 --min-cell 11 --resamples 0 --out out")
    assert summary_in("out")["coding"] == {"x": {"kind": "log"}}
    assert not re.search(r"\b(123|731)\b", page_in("out"))


def numbers_in(content):
    if isinstance(content, dict | list):
        parts = content.values() if isinstance(content, dict) else content
        return [number for part in parts for number in numbers_in(part)]
    return [content] if isinstance(content, float) else []


@pytest.mark.parametrize("command", ["patterns --compare", "cluster --preset lynch2022"])
def test_numbers_are_published_as_printed(command):
    export = tj.simulate_cohort(160, 1)
    end = pl.col("collection_date").max().over("patient_id")
    export.with_columns(age=pl.col("age") / 7, end=end).write_csv("labs.csv")
    asked = "--describe age --truth true_group --event sex=F --event-time end --until-day 2y"
    done(f"{command} labs.csv {asked} --min-cell 11 --resamples 7 --out out")
    numbers = numbers_in(summary_in("out"))
    for path in Path("out/tables").iterdir():
        numbers += numbers_in(pl.read_csv(path).to_dicts())
    assert len(numbers) > 100
    assert [number for number in numbers if number % 1 and number != float(f"{number:.3g}")] == []


def test_an_index_of_agreement_goes_with_its_hidden_cells():
    simulated(300, 1)
    done(f"cluster labs.csv --k 2 --truth true_group --min-cell 11 --out out {QUICK}")
    assert table_in("out", "cross_tables")["patients"].has_nulls()
    assert table_in("out", "agreement")["ari"].count() == 0
    assert not re.search(r"Rand index|\"ari\": \d", published("out"))


def test_an_index_of_agreement_stays_where_nothing_is_hidden():
    with_column("arm", lambda at: "ab"[at % 2])
    done(f"cluster labs.csv --k 1 --truth arm --min-cell 11 --out out {QUICK}")
    assert summary_in("out")["quality"]["truth"] == {"ari": 0}


def test_a_hidden_group_has_no_stability():
    simulated(90, 1)
    done("patterns labs.csv --min-cell 11 --no-report --out out")
    for name in ("groups", "clusters"):
        hidden = table_in("out", name).filter(pl.col("patients").is_null())
        assert (len(hidden) > 1, hidden["stability"].count()) == (True, 0)


@pytest.mark.parametrize(("smallest", "shown"), [(5, None), (6, None), (7, 7)])
def test_the_verdict_does_not_pin_a_hidden_size(smallest, shown):
    """Without resamples, "distinct" says that all have 5. So "under 6" would be exactly 5."""
    sizes = {100: 60, 5_000: 30, 900_000: smallest}
    courses = {f"{at} {vl}": [vl + at] * 3 for vl, size in sizes.items() for at in range(size)}
    result = tj.cluster_trajectories(frame_of(courses), 3, resamples=0, min_cell=6)
    assert result.summary["quality"]["support"] == "distinct"
    assert result.tables["groups"]["patients"][-1] == shown


def test_a_public_tree_has_no_share_that_gives_a_count():
    simulated(600)
    done(f"patterns labs.csv --classifier tree5 --min-cell 11 --out out {QUICK}")
    tree = json.loads(Path("out/model.json").read_bytes())["model"]["classifier"]
    assert set(np.max(tree["class_shares"], axis=1)) <= {0, 0.5, 0.75, 1}
    assert np.array_equal(tree["threshold"], np.round(tree["threshold"], 3))


def test_a_public_dendrogram_has_no_heights():
    simulated(100, 9)
    done("patterns labs.csv --min-cell 11 --resamples 0 --out out")
    for name in ("dendrogram", "feature_heat_map"):
        drawn = ElementTree.parse(f"out/figures/{name}.svg").find(".//*[@id='LineCollection_1']")
        heights = {float(y) for path in drawn for y in re.findall(r"[ML] \S+ (\S+)", path.get("d"))}
        assert len(heights) == 5
        assert np.ptp(np.diff(sorted(heights))) < 1e-4


def test_the_rows_of_a_wide_file_do_not_give_the_number_left_out():
    visits = {f"vl_day{day}": [None] * 3 + [500 + day] * 40 for day in range(0, 900, 90)}
    pl.DataFrame({"id": range(43), **visits}).write_csv("labs.csv")
    done("classify labs.csv --min-cell 11 --lower-limit 0 --no-report --out out")
    assert table_in("out", "reading")["rows"].count() == 0


def test_the_rows_of_regular_visits_do_not_give_a_hidden_group():
    frame_of({at: ["<20" if at > 2 else 90_000 + at] * 7 for at in range(103)}).write_csv(
        "labs.csv"
    )
    done(f"cluster labs.csv --k 2 --min-cell 11 --out out {QUICK}")
    assert table_in("out", "reading")["rows"].count() == 0


def test_a_batch_of_one_patient_publishes_no_value():
    frame_of({"a": [500, 900, 700]}, step=137).write_csv("labs.csv")
    done("classify labs.csv --min-cell 11 --out out")
    assert (summary_in("out")["quality"], "274" in page_in("out")) == ({}, False)


def test_hidden_sizes_always_leave_a_choice():
    """Every set of up to four sizes must be published just as another set is."""
    from trajecta.publish.suppression import hide_sizes

    least, alike = 4, {}
    for groups in range(1, 5):
        for sizes in map(np.array, combinations_with_replacement(range(1, 16), groups)):
            hidden, total_shows = hide_sizes(sizes, least)
            if total_shows and sizes.sum() <= 15:
                seen = (sizes.sum(), *np.where(hidden, -1 - (sizes < least), sizes))
                alike.setdefault(seen, []).append(sizes)
    for seen, candidates in alike.items():
        for at in np.flatnonzero(np.array(seen[1:]) == -2):
            assert len({sizes[at] for sizes in candidates}) > 1, seen


def try_to_recover(command, patients, seed):
    age = pl.col("age")
    levels = {
        "band": (age // 10).clip(3, 6).cast(pl.String) + "0s",
        "over_50": pl.when(age >= 50).then(pl.lit("yes")).otherwise(pl.lit("no")),
        "over_40": pl.when(age >= 40).then(pl.lit("yes")).otherwise(pl.lit("no")),
        "west": pl.when(site="West").then(pl.lit("yes")).otherwise(pl.lit("no")),
        "site": pl.col("site"),
    }
    export = tj.simulate_cohort(patients, seed).with_columns(**levels)
    export.write_csv("labs.csv")
    described = " ".join(f"--describe {name}" for name in levels)
    done(f"{command} labs.csv {described} --min-cell {LEAST} --out out --overwrite {QUICK}")
    rows = assigned("out").select(
        pl.col("pattern" if "patterns" in command else "cluster").cast(pl.String).alias("group"),
        pl.selectors.by_name("who_status", "observed_rebound", require_all=False).cast(pl.String),
        patient_id="patient",
    )
    people = export.select("patient_id", *levels).unique()
    for name in levels:  # A rare level is published as part of "(other)".
        is_rare = pl.len().over(name) < LEAST
        people = people.with_columns(
            pl.when(is_rare).then(pl.lit("(other)")).otherwise(name).alias(name)
        )
    return recovered(Path("out"), rows.join(people, "patient_id").drop("patient_id"), LEAST)


@pytest.mark.parametrize(
    ("command", "patients", "seed"),
    [
        ("patterns", 600, 0),
        ("patterns", 120, 1),
        ("cluster --k 2", 300, 1),
        ("cluster --k 6", 90, 3),
    ],
)
def test_no_hidden_count_follows_from_all_the_files_together(command, patients, seed):
    fixed, tried = try_to_recover(command, patients, seed)
    assert tried > 0
    assert fixed == []
