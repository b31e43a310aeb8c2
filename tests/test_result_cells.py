"""What one result, or one column of results, means."""

import numpy as np
import polars as pl
import pytest
from helpers import frame_of, read, refused, results, viral_loads, written
from hypothesis import given, settings
from hypothesis import strategies as st

import trajecta as tj
from trajecta.reading.parse.numbers import Marks
from trajecta.reading.parse.results import parse_cells

SPELLINGS = {
    ("not detected", None): [
        "Target Not Detected",
        "Not detected",
        "TND",
        "undetectable",
        "undetected",
        "NEG",
        "negative",
        "HIV-1 not detected",
        "Non détecté",
        "Indetectável",
        "0",
        "-1",
        "HIV-1 RNA NOT DETECTED",
        "UD",
        "NONE DETECTED",
        "LDL",
        "< LDL copies/ml",
        "BDL",
        "Below detection limit",
        "Beyond detectable limit",
    ],
    ("not detected", 20): ["Not detected (<20)", "<20 TND"],
    ("below a limit", None): [
        "< Titer min",
        "BLQ",
        "Not quantified",
        "Below limit of quantification",
    ],
    ("below a limit", 20): [
        "<20",
        "< 20 Copies / mL",
        "<=20",
        "≤ 20",
        "< 2.00E+1",
        "Less than 20 copies/ml",
        "Menor que 20 cópias/ml",
        "<1.3 log copies/mL (<20 copies/mL)",
        "-20",
        "<20 (1.30)",
        "LT 20",
    ],
    ("detected below a limit", 20): [
        "POS < 20",
        "<20 detected",
        "Detected <20",
        "<20 détecté",
        "Detected, <20",
    ],
    ("above a limit", 1e7): [">10000000", "> 10,000,000 cp/ml", "> Titer max", ">1.00E+07"],
    ("measured", 2520): [
        "2520.0",
        "2520 cp/ml",
        "2 520",
        "2\u00a0520",
        "2'520",
        "2.52E+03 cp/mL",
        "2.52E+3 (3.40)",
        "2520,0",
        "2,52E+03",
        "2.52 x 10³",
        "2.52x10^3",
        "3.40 (2,520)",
        "2,520",
        "2.520",
        " 2520 ",
    ],
    ("measured", 1234567): ["1,234,567", "1.234.567", "12,34,567"],
    ("measured", 10_000): [
        "4.0 log copies/mL",
        "4,0 log10 cp/mL",
        "4.000 log",
        "4 Log (Copies / mL)",
    ],
}
MISSING = [
    "",
    ".",
    "N/A",
    "NA",
    "#N/A",
    "#DIV/0!",
    "Failed",
    "Invalid",
    "Error",
    "Aborted",
    "Rejected",
    "Collect New Sample",
    "Insufficient",
    "Poor sample quality",
    "QNS",
    "Cancelled",
    "Pending",
    "Detected",
    "Sample Rejected",
    "Results not available",
    "UNK",
    "\\N",
]
UNKNOWN = [
    "see note",
    "20-40",
    "1 2",
    "12/05/2020",
    "5000 (2.1)",
    "detected not detected",
    "#",
    "40 IU/mL",
    "1e999",
]


def values(*cells, kind="vl"):
    return [
        value
        for (value,) in results(
            tj.read_cohort(frame_of({"a": cells}), markers={"vl": kind}), "value"
        )
    ]


@pytest.mark.parametrize(
    ("text", "meaning"), [(text, meaning) for meaning, texts in SPELLINGS.items() for text in texts]
)
def test_spellings(text, meaning):
    cohort = viral_loads({"a": [text, text.upper(), text.lower(), 500]})
    assert results(cohort, "status", "value") == [meaning] * 3 + [("measured", 500)]


def test_missing_results_are_counted_and_never_zero():
    account = viral_loads({"a": [*MISSING, 500]}).account
    assert (account.results_used, account.left_out) == (1, {"missing result": len(MISSING)})


@pytest.mark.parametrize("text", UNKNOWN)
def test_a_little_unknown_text_is_dropped_and_listed(text):
    account = viral_loads({"a": [500, text, *range(100, 300)]}).account
    assert account.left_out == {"unreadable result": 1}
    assert account.files[0].unreadable == [{"column": "vl", "row": 2, "text": text}]


def test_more_unknown_text_stops_and_shows_no_other_cell():
    with refused("labs.csv, column 'vl', row 4: this result is not understood") as caught:
        read("id,name,day,vl\nx17,Secret,0,500\n\nx17,Secret,9,low\nx17,Secret,20,low\n")
    assert "'low' (2)" in str(caught.value)
    assert not {"Secret", "x17"} & set(str(caught.value).replace("'", " ").split())


def test_result_map():
    expected = [("below a limit", 50), ("measured", 900)]
    written("spelling;meaning\nBajo;<50\nrepetir;missing\n", "map.csv")
    for source in ("map.csv", {"bajo": "<50", "Repetir": "missing"}):
        assert (
            results(
                viral_loads({"a": ["BAJO", "repetir", 900]}, result_map=source), "status", "value"
            )
            == expected
        )
    with refused("'soon' is no known result"):
        viral_loads({"a": [1]}, result_map={"x": "soon"})
    with refused("needs two columns"):
        viral_loads({"a": [1]}, result_map=written("a,b,c\nd,e,f\n", "map.csv"))


def test_the_whole_column_settles_separators():
    assert values("1,234", "19.5") == values("1.234", "19,5") == [1234, 19.5]
    assert (
        values("1,234", "0,5", kind="linear")
        == values("1.234", "0.5", kind="linear")
        == [1.234, 0.5]
    )
    assert values("221.760", "159.840", kind="cd4") == [221.76, 159.84]
    logs = ["4.362", "3.532", "2.978", "2.644", "2.114"]
    assert values(*logs, "<20") == pytest.approx([10 ** float(log) for log in logs] + [20])
    assert values("1,200", "<20") == [1200, 20]
    with refused("'1.200' could have"):
        values("1.200", "<20")
    ambiguous = "id;day;x\na;0;1,234\na;9;2,345\n"
    with refused("Give --decimal point or --decimal comma"):
        read(ambiguous, markers={"x": "linear"})
    assert results(read(ambiguous, markers={"x": "linear"}, decimal="comma"), "value") == [
        (1.234,),
        (2.345,),
    ]


def test_log10_and_copies_are_never_confused():
    assert values("4.5", "3", "2.25", "<20") == pytest.approx([10**4.5, 1000, 10**2.25, 20])
    assert values("40000", "250", "<20", kind="log10-vl") == [40_000, 250, 20]
    assert values("4.000", "<1.3", "0", kind="log10-vl") == pytest.approx([10_000, 10**1.3, None])
    with refused("not understood"):
        values("40000", "4.6", "250", "2.4")
    with refused("may be codes"):
        viral_loads({"a": [1, 2, 3] * 10})


def test_cd4_found_by_name_must_be_a_count():
    text = "id,day,CD4\na,0,31\na,90,28\n"
    with refused("may be a percentage or a square root"):
        read(text)
    assert results(read(text, markers={"CD4": "cd4"}), "value") == [(31,), (28,)]


@settings(max_examples=100)
@given(
    st.lists(
        st.text() | st.text("0123456789<>.,e+-() #logpsnd", max_size=12), min_size=1, max_size=20
    )
)
def test_the_parser_never_crashes(cells):
    parsed = parse_cells(pl.Series(cells), "hiv_rna", None, {}, Marks("point"))
    assert np.isfinite(parsed.values[parsed.status == 4]).all()


@given(
    st.lists(st.integers(11, 9_999_998), min_size=1, max_size=10),
    st.sampled_from(["{}", "{}.0", "{},00", "{:,}", "{:_}", "{:.6E}"]),
    st.sampled_from(["", "<", "< ", ">", "POS <", "less than "]),
    st.sampled_from(["", " cp/mL", " Copies / ml", "c/mL"]),
)
def test_a_generated_spelling_gives_its_number(numbers, form, prefix, unit):
    cells = [prefix + form.format(number).replace("_", " ") + unit for number in numbers]
    assert values(*cells, "250") == [*numbers, 250]


def test_repeats():
    rows = [
        "a,0,TND",
        "a,0,50000",
        "a,1,100",
        "a,1,10000",
        "a,2,70",
        "a,2,70",
        "a,3,<40",
        "a,3,<20",
    ]
    for order in (rows, rows[::-1]):
        cohort = read("\n".join(["id,day,vl", *order]))
        assert results(cohort, "value") == [(50_000,), (1_000,), (70,), (20,)]
    account = cohort.account.markers["vl"]
    assert account.left_out == {
        "copy of another row": 1,
        "merged with a result at the same time": 3,
    }
    assert account.conflicts == 3
    assert results(read("id,day,cd4\na,0,100\na,0,400"), "value") == [(250,)]


def test_comparator_and_censoring_columns():
    expected = [("below a limit", 40), ("measured", 900), ("above a limit", 750_000)]
    signed = read("id,day,sign,vl\na,0,<,40\na,1,=,900\na,2,>,750000")
    coded = "id,day,vl,cens\na,0,40,1\na,1,900,0\na,2,750000,2"
    assert results(signed, "status", "value") == expected
    assert results(read(coded, censor="cens:1=below,2=above"), "status", "value") == expected
    beside_cd4 = read("id,day,cd4,sign,vl\na,0,300,<,40")
    assert results(beside_cd4, "status") == [("measured",), ("below a limit",)]
    late = "\n".join(["id,day,vl flag,vl", *(f"a,{day},,900" for day in range(1_100)), "b,0,<,40"])
    assert results(read(late), "status", "value")[-1] == expected[0]
    with refused("does not say what the codes '0', '2' mean"):
        read(coded, censor="cens:1=below")
    with refused("--censor must look like"):
        read(coded, censor="cens")
    two = {"markers": {"x": "linear", "y": "linear"}}
    with refused("needs one column of viral loads"):
        read("id,day,x,y,c\na,0,1,2,1", censor="c:1=below", **two)
    with refused("not clear which marker"):
        read("id,day,sign,x,y\na,0,<,2,1", **two)
