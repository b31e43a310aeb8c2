"""Files as people save them."""

import gzip
import re
import zipfile
from datetime import date
from pathlib import Path

import pandas as pd
import polars as pl
import pyreadstat
import pytest
import xlsxwriter
from helpers import ROOT, read, refused, results, written

import trajecta as tj

CLEAN = """Patient ID,Date,Viral load
José,2020-01-15,1200
José,2020-06-20,Non détecté
b2,2020-02-01,<20
"""
VARIANTS = {
    "title": "Viral load report,,\nExported,2021-01-14,14:02\n\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "totals": CLEAN + "\nTotal,3,1200\nPrinted by the laboratory\n",
    "query footer": CLEAN + "(3 rows affected)\n",
    "blank rows": CLEAN.replace("\n", "\n,,\n\n"),
    "spaces": CLEAN.replace(",", " , "),
    "upper-case header": CLEAN.replace("Patient ID,Date,Viral load", "PATIENT_ID,DATE,VIRAL_LOAD"),
    "French header": CLEAN.replace(
        "Patient ID,Date,Viral load", "N° patient,Date de prélèvement,Charge virale"
    ),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "repeated header": CLEAN.replace("b2,", "Patient ID,Date,Viral load\nb2,"),
    "units row": CLEAN.replace("load\n", "load\n-,,copies/mL\n"),
    "grouped digits": CLEAN.replace("1200", '"1,200"'),
    "stray quotes": 'The 5" report\n'
    + CLEAN.replace("load\n", "load,note\n").replace("1200", '1200,6" tube'),
    "title of two lines": '"Viral load\nreport"\n' + CLEAN,
    "one trailing separator": CLEAN.replace("1200", "1200,"),
    "no last line end": CLEAN.rstrip(),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_ordinary_variations_change_nothing(variant, encoding):
    clean, varied = read(CLEAN), read(VARIANTS[variant].encode(encoding))
    assert (results(varied), varied.ids.to_list()) == (results(clean), ["José", "b2"])


def test_a_total_under_a_column_that_is_not_read():
    assert len(read("row,id,day,vl\n1,5,0,500\n2,5,9,600\nTotal,10,9,1100")) == 1


def test_another_encoding_can_be_named():
    assert read("id,day,vl\nЖ1,0,500".encode("cp1251"), encoding="cp1251").ids.to_list() == ["Ж1"]


def test_ids_stay_as_they_are():
    assert read("id,day,vl\n007,0,500\n7,0,500\nNA,0,500").ids.to_list() == ["007", "7", "NA"]
    assert read("id,day,vl\n10.0,0,500\n9.0,0,500").ids.to_list() == ["9", "10"]


def test_ids_that_differ_in_case():
    text = "id,day,vl\np1,0,500\nP1,9,500"
    with refused("differ only in letter case"):
        read(text)
    assert [len(read(text, id_case=rule)) for rule in ("same", "distinct")] == [1, 2]


def test_per_patient_columns_take_the_first_value():
    cohort = read(
        "id,day,vl,age,sex\na,9,500,41,F\na,0,500,40,f\nb,0,500,NA,F", keep=["age", "sex"]
    )
    assert (cohort.columns.rows(), cohort.patient_columns.varying) == (
        [(40, "F"), (None, "F")],
        {"age"},
    )


def test_pandas_frames_with_an_index_and_mixed_cells():
    frame = pd.DataFrame(
        {
            "id": [7.0, 7.0, 7.0],
            "date": pd.to_datetime(["1970-01-02", "1970-01-03", "1970-01-04"], utc=True),
            "vl": [1200.0, "<20", None],
        }
    )
    assert results(tj.Cohort.from_frame(frame.set_index("id")), "patient", "time", "value") == [
        ("7", 1, 1200),
        ("7", 2, 20),
    ]


def workbook(**sheets):
    with xlsxwriter.Workbook("labs.xlsx") as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at + 2, 1, row)
    return "labs.xlsx"


def test_sheets():
    labs = [["id", "day", "vl"], [7, 0, 1200], [7, 9.5, "TND"]]
    assert results(tj.read_cohort(workbook(Notes=[["Read me"]], Labs=labs)), "time", "value") == [
        (0, 1200),
        (9.5, None),
    ]
    with refused("Choose one with --sheet"):
        tj.read_cohort(workbook(A=labs, B=labs))
    assert len(tj.read_cohort("labs.xlsx", sheet="B")) == 1
    workbook(A=labs, Notes=[["Read me"]], B=[["vl", "id", "day"], [50, 8, 0], [70, 7, 400]])
    both = tj.read_cohort("labs.xlsx", sheet=["A", "B"])
    assert results(both, "patient", "time") == [("7", 0), ("7", 9.5), ("7", 400), ("8", 0)]
    assert results(tj.read_cohort("labs.xlsx", plan=both.plan)) == results(both)
    with refused("has no sheet 'C'"):
        tj.read_cohort("labs.xlsx", sheet="C")
    with refused("column 'vl', row 6"):
        tj.read_cohort(workbook(A=[*labs, [7, 20, "odd"]]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n ,\n", "is empty"),
        ("id,day,vl\n", "no rows under the header"),
        (
            "id,day,vl\na,0,1,200\na,1,200\na,2,300",
            "row 2: this row has more cells than the header",
        ),
        ("id,day,vl,cd4,note\na,0,20,300,\na,1,1,200,350,", "row 3: this row has more cells"),
        ("id;day;vl\na;0;1;200\na;1;200\na;2;300", "row 2: this row has more cells"),
        ('id,day,vl\na,0,"200\na,1,300\n', "damaged, most often by a quote"),
        ("id,day,vl\na,0,500\n,1,500\n,2,500", "row 3: 2 rows have no patient id"),
        ("id,day,vl\n1.23457E+11,0,500", "rounded long ids"),
        ('id,day,vl\na,0,"' + "x" * 200_000, "a cell runs on"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\r\x81\x8d", "is not text"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "not a readable gzip file"),
        (b"PK\x03\x04 and no more", "not a readable workbook"),
        (b"PAR1 and no more", "not a readable Parquet file"),
        ("id,day,vl" + ",x" * 5_000 + "\na,0,500", "more than the limit of 5,000"),
        ("id,day,vl\n" + "\n".join(f"a,{day},500" for day in range(5_001)), "the limit is 5,000"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_bad_files(content, message):
    with refused(message):
        read(content)


def test_archives_that_unpack_too_far():
    with refused("unpacks to more than the limit"):
        read(gzip.compress(bytes(2**27), 6))
    with zipfile.ZipFile("labs.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sheet.xml", bytes(2**27))
    with refused("unpacks to more than the limit"):
        tj.read_cohort("labs.xlsx")


def test_a_far_cell_is_refused_unless_it_is_only_formatted():
    def with_far_cell(content):
        with xlsxwriter.Workbook("labs.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_row(0, 0, ["id", "day", "vl"])
            sheet.write_row(1, 0, ["a", 0, 500])
            sheet.write(1_000_000, 900, content, book.add_format({"bold": True}))
        return tj.read_cohort("labs.xlsx")

    assert len(with_far_cell(None)) == 1
    with refused("Delete any stray cells"):
        with_far_cell("x")


def test_what_is_no_input():
    with refused("Cannot read absent.csv"):
        tj.read_cohort(written(CLEAN), "absent.csv")
    with refused("at least one file"):
        tj.read_cohort([])
    with refused("cannot be read. Make it text"):
        tj.read_cohort(pl.DataFrame({"id": "a", "day": [0], "vl": [[500]]}))
    with refused("not a dict"):
        tj.read_cohort({"id": [1]})


def test_a_headerless_row_is_never_printed():
    with refused("no header row") as caught:
        read("Secret,Name,1980-01-01,500\n")
    assert "Secret" not in str(caught.value)


LABS = pd.DataFrame(
    {"id": ["José", "José"], "date": [date(1970, 1, 2), date(1970, 3, 1)], "vl": [1200.0, -5.0]}
)


@pytest.mark.parametrize("writer", ["write_dta", "write_sav"])
def test_statistical_packages_with_their_value_labels(writer):
    getattr(pyreadstat, writer)(LABS, "labs", variable_value_labels={"vl": {-5: "Undetectable"}})
    found = results(tj.read_cohort("labs"), "patient", "time", "value")
    assert found == [("José", 1, 1200), ("José", 59, None)]
    with refused("is not a readable S"):
        read(Path("labs").read_bytes()[:150])


def test_a_sas_transport_file():
    pyreadstat.write_xport(LABS.assign(id="a"), "labs")
    assert results(tj.read_cohort("labs"), "time", "value") == [(1, 1200), (59, 5)]


def test_a_sas_data_set():
    # pyreadstat cannot write this format, so R's haven::write_sas wrote the file.
    cohort = tj.read_cohort(ROOT / "tests" / "files" / "simulated.sas7bdat")
    assert results(cohort, "patient", "time", "value") == [("José", 1, 1200), ("José", 59, None)]


def test_the_tables_in_a_zip_archive():
    with zipfile.ZipFile("labs.zip", "w") as archive:
        archive.writestr("export/labs.csv", CLEAN)
        archive.writestr("export/cd4.csv", "id,date,cd4\nb2,2020-02-01,400")
        archive.writestr("__MACOSX/._labs.csv", b"\0\5")
        archive.writestr("README.txt", "Read me")
    assert len(tj.read_cohort("labs.zip").to_frame()) == 4


@pytest.mark.parametrize(
    "text",
    [
        "id day vl\na 0 1200\na 9 TND\n",
        "  id   day   viral load\n   a     0   1200\n   a     9   Not detected\n",
        '"id" "day" "vl"\n"1" "a" 0 "1200"\n"2" "a" 9 "Not detected"\n',
    ],
)
def test_text_with_spaces_between_its_cells(text):
    assert results(read(text), "patient", "time", "value") == [("a", 0, 1200), ("a", 9, None)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"resourceType": "Observation", "status": "final"}', "is FHIR in JSON"),
        ('[{"id": 1}]', "is JSON"),
        (gzip.compress(b"X\n\0\0\0\3", mtime=0), "write.csv"),
        (gzip.compress(b"RDX3\nX\n", mtime=0), "one of R's own files"),
        ("id day vl cd4\na 0 500 300\na 9     310\na 12 500 300", "Write NA for each blank"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_what_is_no_table_is_named_for_what_it_is(content, message):
    with refused(message):
        read(content)


@pytest.mark.parametrize("patient", ["Ж001", "N°001", "患者1"])
def test_valid_utf8_is_never_garbled(patient):
    cohort = read(f"id,day,vl,note\n{patient},0,≤20,\x1b[32m")
    assert results(cohort, "patient", "value") == [(patient, 20)]


def test_an_unquoted_thousand_is_caught_on_any_row():
    lines = [f"a,{day},500,300," for day in range(300)]
    with refused("row 302: this row has more cells"):
        read("\n".join(["id,day,vl,cd4,note", *lines, "a,400,85,200,350,"]))


def test_long_ids_beside_a_blank_do_not_pass_through_floats():
    ids = pd.array([2**60 + 1, 2**60 + 2, None], "Int64")
    assert len(tj.read_cohort(pd.DataFrame({"id": ids, "day": 0, "vl": 500}))) == 2


def test_serial_dates_follow_the_workbooks_epoch():
    with xlsxwriter.Workbook("labs.xlsx", {"date_1904": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["id", "date", "vl"])
        sheet.write_row(1, 0, ["a", 24_107 + 10_000, 500])
    assert results(tj.read_cohort("labs.xlsx"), "time") == [(10_000,)]


def test_dates_that_a_spreadsheet_half_converted():
    with xlsxwriter.Workbook("labs.xlsx", {"default_date_format": "mm/dd/yyyy"}) as book:
        sheet = book.add_worksheet()
        for at, row in enumerate(
            [["id", "date", "vl"], ["a", "25/01/1970", 500], ["a", date(1970, 5, 2), 600]]
        ):
            sheet.write_row(at, 0, row)
    with refused("probably swapped day and month"):
        tj.read_cohort("labs.xlsx")
    assert results(tj.read_cohort("labs.xlsx", date_order="dmy"), "time") == [(24,), (35,)]


def rewritten(change):
    with zipfile.ZipFile(workbook(A=[["id", "day", "vl"], [7, 0, 1200]])) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile("labs.xlsx", "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, change(part) if "sheet1" in name else part)
    return Path("labs.xlsx").read_bytes()


def test_a_failed_checksum_is_never_analysed():
    with refused("it is damaged"):
        read(rewritten(bytes).replace(b"1200", b"9200"))


def test_a_stray_cell_is_refused_whatever_size_the_sheet_declares():
    stray = b'<row r="1048576"><c r="Z1048576"><v>1</v></c></row></sheetData>'
    with refused("Delete any stray cells"):
        read(
            rewritten(
                lambda sheet: re.sub(b"<dimension[^>]*>", b"", sheet).replace(
                    b"</sheetData>", stray
                )
            )
        )


def test_many_small_files_are_read_as_one_and_accounted_for_apart():
    lines = [f'{at},{day},500,"two\nlines"' for at in range(12) for day in range(20)]
    files = [
        written("\n".join(["id,day,vl,note", *lines[20 * at :][:20]]), f"{at}.csv")
        for at in range(12)
    ]
    written(Path("7.csv").read_text(encoding="utf-8").replace("7,3,500", "7,3,odd"), "7.csv")
    account = tj.read_cohort(files).account
    assert (account.results_used, [file.rows for file in account.files]) == (239, [20] * 12)
    assert account.files[7].unreadable == [{"column": "vl", "row": 5, "text": "odd"}]


def test_many_files_may_each_have_their_own_order_of_dates():
    dates = ["25/01/1970", "01/25/1970"] * 5
    files = [written(f"id,date,vl\n{at},{day},500", f"{at}.csv") for at, day in enumerate(dates)]
    assert set(results(tj.read_cohort(files), "time")) == {(24,)}


def test_very_many_patients_in_any_order_keep_their_own_results():
    patients = pl.int_range(250_000, eager=True).alias("number").to_frame()
    export = patients.join(pl.DataFrame({"day": [0, 30]}), how="cross").select(
        id=pl.format("P{}", "number"), day="day", vl=pl.col("number") + 1_001
    )
    found = tj.read_cohort(export.sample(fraction=1, shuffle=True, seed=0)).to_frame()
    assert len(found) == len(export)
    assert (found["patient"].str.slice(1).cast(int) + 1_001 == found["value"]).all()
