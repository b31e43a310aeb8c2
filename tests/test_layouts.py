from datetime import datetime, timedelta

import polars as pl
import pytest
from helpers import asked, labels, read, refused, results, written
from hypothesis import given
from hypothesis import strategies as st
from writers import FORMATS, LAYOUTS

import trajecta as tj

START = datetime(2011, 1, 1)
COHORTS = st.dictionaries(
    st.sampled_from(["007", "7", "NA", "é-1", "P 2", "=1+1"]),
    st.dictionaries(
        st.integers(0, 2_000_000),
        st.integers(0, 9_999_998).map(lambda n: n * (n > 10)),
        min_size=2,
        max_size=4,
    ),
    min_size=1,
)


@given(COHORTS, st.sampled_from(list(FORMATS)))
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_cohort_in_any_layout_reads_back(layout, cohort, format):
    rows = sorted((patient, *result) for patient, own in cohort.items() for result in own.items())
    long = pl.DataFrame(
        [
            (patient, START + timedelta(minutes=at), str(copies or "NEG"))
            for patient, at, copies in rows
        ],
        ["id", "when", "text"],
        orient="row",
    )
    found = tj.read_cohort(FORMATS[format](LAYOUTS[layout](long)))
    start = (START - datetime(1970, 1, 1)).days
    expected = [
        (patient, pytest.approx(start + at / 1440, abs=2e-6), copies or None)
        for patient, at, copies in rows
    ]
    assert sorted(results(found, "patient", "time", "value"), key=lambda row: row[:2]) == expected
    assert found.account.files[0].layout == layout
    assert found.account.rows_read == len(rows) + sum(found.account.left_out.values())


@pytest.fixture(scope="module")
def rochester_long(shared):
    wording = {"0": "NEG", "20": "POS < 20", "48": "POS < 48"}
    rows = []
    for line in (shared / "data" / "rochester.csv").read_text(encoding="utf-8").split():
        patient, *cells = line.split(",")
        for day, copies in zip(cells[::2], cells[1::2], strict=True):
            when = START + timedelta(minutes=round(float(day) * 1440))
            rows.append((patient, when, wording.get(copies, copies)))
    return pl.DataFrame(rows, ["id", "when", "text"], orient="row")


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_rochester_gives_the_same_groups_however_written(rochester, rochester_long, layout, format):
    cohort = tj.read_cohort(FORMATS[format](LAYOUTS[layout](rochester_long)))
    assert labels(tj.find_patterns(cohort, resamples=0), "pattern") == labels(rochester, "pattern")


def test_a_row_per_patient():
    expected = [("a", 0, 500), ("a", 9.5, None), ("b", 3, 70)]
    for text in (
        'Export\n\na,0,500,9.5,TND\nb,3,"70",,\nc\n',
        "a;0;500;9,5;TND\r\nb;3;70\r\nc;;\r\n",
    ):
        cohort = read(text)
        assert results(cohort, "patient", "time", "value") == expected
        assert cohort.ids.to_list() == ["a", "b", "c"]
    assert results(read("a\t0\t500\t9.5\tTND\nb\t3\t70\n"), "patient", "time", "value") == expected
    sheet = pl.DataFrame([["a", 0, 500, 9.5, "TND"], ["b", 3, 70, None, None]], orient="row")
    sheet.write_excel("labs.xlsx", include_header=False)
    assert results(tj.read_cohort("labs.xlsx"), "patient", "time", "value") == expected
    with refused("has no header row"):
        read("a,0,500,300,41\na,9,500,310,41\n")


@pytest.mark.parametrize(
    ("header", "days"),
    [
        ("vl_day0,vl_day14", [0, 14]),
        ("VL baseline,VL week 2", [0, 14]),
        ("vl_w2,vl_w0", [0, 14]),
        ("m0_vl,m12_vl", [0, 365.25]),
        ("vl_1970-01-02,vl_1970-01-04", [1, 3]),
    ],
)
def test_times_in_headers(header, days):
    cohort = read(f"id,{header}\na,500,500")
    assert (results(cohort, "time"), cohort.has_days) == ([(day,) for day in days], True)


def test_visit_columns_of_several_markers():
    cohort = read("id,cd4_10,cd4_2,vl_2,vl_10\na,300,400,500,600", time_unit="weeks")
    assert results(cohort, "marker", "time", "value") == [
        ("cd4", 14, 400),
        ("cd4", 70, 300),
        ("vl", 14, 500),
        ("vl", 70, 600),
    ]
    with refused("other visits have a column of times"):
        read("id,day1,vl1,day2,vl2,vl3\na,0,500,9,500,500")


def test_imss_has_only_the_order_of_visits(shared):
    cohort = tj.read_cohort(
        shared / "data" / "imss_vl_wide.csv", shared / "data" / "imss_cd4_wide.csv"
    )
    result = tj.cluster_trajectories(cohort, 3, resamples=0)
    assert len(result.assignments) + len(result.excluded) == 176
    assert {"cluster_vl", "cluster_cd4"} <= set(result.assignments.columns)


def test_patterns_needs_more_than_an_order():
    with refused("has no times, only the order"):
        tj.find_patterns(read("id,vl_2018_1,vl_2018_2\na,500,600"))


def test_percentages_and_logarithms_are_never_mixed_in():
    rows = [
        "HIV viral load,cp/mL,1000",
        "HIV viral load (log),,3.0",
        "CD4,cells/uL,400",
        "CD4,%,22",
        "CD4 %,,22",
        "CD4/CD8 ratio,,0.8",
        "HCV viral load,,9000",
    ]
    cohort = read("id,day,test,unit,result\n" + "\n".join(f"a,0,{row}" for row in rows))
    assert results(cohort, "marker", "value") == [("cd4", 400), ("vl", 1000)]
    assert cohort.account.left_out == {
        "another test": 4,
        "merged with a result at the same time": 1,
    }
    one_test = "id,day,test,unit,result\na,0,VL,copies/mL,1200\n"
    one_test += "a,0,VL,log copies/mL,3.1\na,9,VL,log copies/mL,2"
    assert results(read(one_test), "value") == [(1200,), (100,)]
    with refused("comes in the units"):
        read(
            "id,day,test,unit,result\na,0,bili,mg/dL,1\na,9,bili,umol/L,17", markers={"bili": "log"}
        )


def test_iedea_codes():
    rna = written("PATIENT,RNA_D,RNA_V,RNA_L\na,2020-01-01,-1,40\na,2020-02-01,-50,\n")
    cd4 = written("PATIENT,CD4_D,CD4_V,CD4_U\na,2020-01-01,400,1\na,2020-01-01,21,2\n", "cd4.csv")
    expected = [(400, "measured"), (40, "not detected"), (50, "below a limit")]
    assert results(tj.read_cohort(rna, cd4), "value", "status") == expected


def test_overlapping_exports_count_once(export):
    year = pl.col("collection_date").dt.year()
    parts = tj.read_cohort(export.filter(year <= 2021), export.filter(year >= 2021))
    assert results(parts) == results(tj.read_cohort(export))
    assert parts.account.left_out["copy of another row"] > 0


def test_columns_can_be_named():
    cohort = read(
        "who,at,what,how much\na,0,Bili,1.5",
        id="who",
        time="at",
        test="what",
        result="how much",
        markers={"bili": "log"},
    )
    assert results(cohort) == [("a", "bili", 0, 1.5, "measured")]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            "patient_id,record_id,day,vl\n1,2,0,500",
            {},
            "each of 'patient_id', 'record_id' could be the patient id. Choose one with --id",
        ),
        ("sample_id,day,vl\n1,0,500", {}, "no column looks like the patient id"),
        ("id,day,vl,hiv_rna\n1,0,500,600", {}, "could be the marker 'vl'"),
        ("id,day,bili\n1,0,5", {}, "no viral load or CD4 was found"),
        ("id,day,test,result\n1,0,ALT,5", {}, "Its tests are 'ALT'"),
        (
            "id,day,vl\n1,0,500",
            {"markers": {"vl": "vl", "alt": "log"}},
            "no marker 'alt' was found",
        ),
        ("id,day,vl\n1,0,500", {"time": "when"}, "there is no column 'when', which --time names"),
        ("id,day,day,vl\n1,0,0,500", {}, "each of 'day', 'day.1' could be the time"),
        ("id,day,vl\n1,0,500", {"keep": "age"}, "there is no column 'age'"),
        ("id,day,vl\n1,0,500", {"keep": "id"}, "must stay out of a report"),
        ("id,day,vl,x\n1,0,500,2020-01-01", {"keep": "x"}, "must stay out of a report"),
        ('id,day,vl,x\n1,0,500,"1,234"', {"keep": "x"}, "Column 'x': '1,234' could have"),
        (
            "id,day,vl\n1,0,500",
            {"markers": {"vl": "viral"}},
            "The kind of marker 'vl' must be one of",
        ),
        ("id,day,vl\n1,0,500", {"marker": "vl"}, "Did you mean 'markers'?"),
    ],
)
def test_what_is_missing_or_ambiguous(text, options, message):
    with refused(message):
        read(text, **options)


@pytest.mark.parametrize(
    ("when", "what"),
    [
        ("vl#_date", "vl#"),
        ("VL# date", "VL# result"),
        ("vl_#_sample_date", "vl_#_value"),
        ("vl#_date_collected", "vl#_result"),
    ],
)
def test_pairs_whose_visit_stands_in_the_middle_of_the_header(when, what):
    header = ",".join(name.replace("#", visit) for visit in "12" for name in (when, what))
    cohort = read(f"id,{header}\na,2020-01-15,5000,2020-01-25,TND\nb,2020-01-16,70,,")
    assert results(cohort, "time", "value") == [(18_276, 5_000), (18_286, None), (18_277, 70)]


def test_dates_that_cannot_be_paired_with_numbered_results_are_not_passed_over():
    text = "id,date_a,vl1,date_b,vl2\na,2020-01-15,5000,2020-01-25,TND"
    error = asked(text)
    assert "may be the visits' dates" in str(error)
    assert results(read(text, **error.answers), "time") == [(1,), (2,)]


def test_a_file_of_patients_needs_no_option_but_one_of_unknown_results_does():
    labs = written("id,day,vl\na,0,5000\na,90,TND")
    cohort = tj.read_cohort(labs, written("id,sex,art_start\na,F,2020-01-15\nb,M,", "people.csv"))
    assert cohort.column("sex").to_list() == ["F", "M"]
    for text in ("id,day,x\na,0,7\na,90,8", "id,sample_date,x\na,2020-01-15,7", "id,result\na,7"):
        with refused("no viral load or CD4 was found"):
            tj.read_cohort(labs, written(text, "other.csv"))
