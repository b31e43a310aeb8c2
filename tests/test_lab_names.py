"""Only a marker's own results are read, and all of them, whatever else an export holds."""

import math
from contextlib import suppress

import polars as pl
import pytest
from helpers import ROOT, results
from hypothesis import given
from hypothesis import strategies as st

import trajecta as tj
from trajecta.reading.words.analytes import recognise


def listed(name):
    lines = (ROOT / "tests" / "lab_names" / name).read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


UNRELATED = listed("unrelated.txt")
RELATED = [line.split("\t") for line in listed("related.txt")]
SPECIMENS = [
    "CSF",
    "Cerebrospinal fluid",
    "Semen",
    "Urine",
    "Bone marrow",
    "Breast milk",
    "LCR",
    "Other",
]
COPIES = [120_000, 3_200, 410, "<20", "TND", 64, 9_100, "TND", 57_000]
COUNTS = [180, 260, 390, 455, 610, 804, 75, 330, 1_120]
VISITS = [(patient, day) for patient in "abc" for day in (0, 90, 400)]


def long_export():
    rows = [
        (*visit, "HIV-1 RNA", str(copies), "copies/mL", "Plasma")
        for visit, copies in zip(VISITS, COPIES, strict=True)
    ]
    rows += [
        (*visit, "CD4 count", str(count), "cells/uL", "Blood")
        for visit, count in zip(VISITS, COUNTS, strict=True)
    ]
    return pl.DataFrame(rows, ["id", "day", "test", "result", "unit", "specimen"], orient="row")


def per_visit_export():
    frame = pl.DataFrame(VISITS, ["id", "day"], orient="row")
    return frame.with_columns(viral_load=pl.Series(map(str, COPIES)), cd4=pl.Series(COUNTS))


@pytest.fixture(scope="module")
def expected():
    return results(tj.read_cohort(per_visit_export()))


@pytest.mark.parametrize("is_header", [False, True])
def test_no_unrelated_name_is_taken(is_header):
    meanings = {name: recognise(name, is_header) for name in UNRELATED}
    taken = [
        name
        for name, meaning in meanings.items()
        if meaning
        and meaning.certainty == "known"
        and meaning.analyte in ("hiv_rna", "cd4")
        and not meaning.is_text
    ]
    assert len(meanings) > 250
    assert taken == []


def test_few_unrelated_names_are_asked_about():
    similar = [
        name
        for name in UNRELATED
        if (one := recognise(name)) and one.certainty == "similar" and one.analyte != "cd4_percent"
    ]
    assert len(similar) <= 0.03 * len(UNRELATED), similar


def test_a_related_name_is_taken_or_asked_about():
    certainties = []
    for kind, name in RELATED:
        meaning = recognise(name)
        assert meaning, name
        assert meaning.analyte == ("cd4" if kind == "cd4" else "hiv_rna"), name
        assert meaning.certainty != "other", name
        certainties.append(meaning.certainty)
    assert certainties.count("known") >= 0.9 * len(RELATED)


@pytest.mark.parametrize("header", ["VLOAD", "v_load", "hivvload", "Viral Loads"])
def test_a_shortened_viral_load_is_found_beside_cd4(expected, header):
    assert results(tj.read_cohort(per_visit_export().rename({"viral_load": header}))) == expected


def test_counts_per_ml_are_converted_and_viral_loads_are_not():
    counts = list(range(200, 800, 20))
    export = pl.DataFrame({"id": "a", "day": range(len(counts)), "cd4": counts})
    per_ml = export.with_columns(pl.col("cd4") * 1_000)
    assert tj.read_cohort(per_ml).to_frame()["value"].to_list() == counts
    with pytest.raises(tj.TrajectaError, match="not understood"):
        tj.read_cohort(export.with_columns(pl.col("cd4") * 1_037))


CELLS = st.lists(
    st.sampled_from(["12.9", "450", "31", "88000", "Not detected", "<15", "1", None]),
    min_size=9,
    max_size=9,
)


@given(
    st.lists(st.sampled_from(UNRELATED), min_size=1, max_size=3),
    CELLS,
    st.sampled_from([None, "%", "cells/uL", "copies/mL", "IU/mL"]),
)
def test_an_unrelated_test_changes_nothing_or_stops_the_run(expected, names, cells, unit):
    others = [
        (*visit, name, cell, unit, "Blood")
        for name in names
        for visit, cell in zip(VISITS, cells, strict=True)
    ]
    export = long_export()
    with suppress(tj.TrajectaError):
        assert (
            results(
                tj.read_cohort(export.vstack(pl.DataFrame(others, export.schema, orient="row")))
            )
            == expected
        )


@given(
    st.sampled_from(UNRELATED), CELLS, st.sampled_from(["", " flag", " unit", " limit", " date"])
)
def test_an_unrelated_column_changes_nothing_or_stops_the_run(name, cells, suffix):
    export = per_visit_export().with_columns(viral_load=pl.col("viral_load").replace("64", None))
    more = export.with_columns(pl.Series(name + suffix, cells, pl.String))
    with suppress(tj.TrajectaError):
        assert results(tj.read_cohort(more)) == results(tj.read_cohort(export))


@given(
    st.sampled_from(SPECIMENS),
    st.sampled_from(["specimen", "Sample Type", "fluid", "LBSPEC"]),
    st.integers(0, 30),
)
def test_another_specimen_changes_nothing_or_stops_the_run(expected, specimen, header, later):
    export = long_export()
    others = export.with_columns(
        pl.col("day") + later, result=pl.lit("777"), specimen=pl.lit(specimen)
    )
    with suppress(tj.TrajectaError):
        assert (
            results(tj.read_cohort(export.vstack(others).rename({"specimen": header}))) == expected
        )


def test_plainly_other_tests_do_not_stop_the_run(expected):
    export = long_export()
    names = [
        "RDW-CV",
        "Cytomegalovirus Viral Load",
        "HCV RNA",
        "CD4/CD8",
        "CD45",
        "HIV 2 RNA",
        "HIV Ab",
    ]
    others = [
        export.head(9).with_columns(
            test=pl.lit(name), unit=pl.lit("%" if "CV" in name else "copies/mL")
        )
        for name in names
    ]
    assert results(tj.read_cohort(pl.concat([export, *others]))) == expected


def as_log(copies):
    return (
        repr(math.log10(copies))
        if isinstance(copies, int)
        else copies.replace("20", repr(math.log10(20)))
    )


FORMS_OF_COPIES = [
    ("HIV Viral Load", None, "copies/mL", str),
    ("Carga viral HIV", None, None, str),
    ("lab 17", "25836-8", "{copies}/mL", str),
    ("HIV 1 RNA", "29541-0", None, as_log),
    ("HIV-1 RNA", None, "log10 copies/mL", as_log),
    ("LOG CARGA VIRAL", None, None, as_log),
    (
        "Charge virale VIH",
        None,
        "10^3 copies/mL",
        lambda copies: (
            repr(copies / 1e3) if isinstance(copies, int) else copies.replace("20", "0.02")
        ),
    ),
]
FORMS_OF_COUNTS = [
    ("Absolute CD4 Count", None, "/mm3", str),
    ("T4 cells", "24467-3", "10*6/L", str),
    ("CD4", None, "x10^9/L", lambda count: repr(count / 1e3)),
    ("Linfocitos T CD4", None, "K/uL", lambda count: repr(count / 1e3)),
]


@given(
    st.lists(st.sampled_from(FORMS_OF_COPIES), min_size=9, max_size=9),
    st.lists(st.sampled_from(FORMS_OF_COUNTS), min_size=9, max_size=9),
)
def test_a_marker_split_over_tests_codes_and_units_is_unchanged(expected, of_copies, of_counts):
    rows = [
        (*visit, name, code, write(value), unit)
        for forms, values in ((of_copies, COPIES), (of_counts, COUNTS))
        for visit, (name, code, unit, write), value in zip(VISITS, forms, values, strict=True)
    ]
    schema = dict.fromkeys(["id", "day", "test", "loinc", "result", "unit"], pl.String) | {
        "day": pl.Int64
    }
    assert results(tj.read_cohort(pl.DataFrame(rows, schema, orient="row"))) == expected
