"""Nothing that looks relevant is passed over, and cells check their headers."""

import shlex

import numpy as np
import polars as pl
import pytest
from helpers import asked, done, read, refused, results, stopped, values_of, viral_loads, written

import trajecta as tj


def rows(header, *lines):
    return "\n".join([header, *lines])


def settled(text, *options):
    """Run the command that an error suggests, and give what `inspect` then prints."""
    message = stopped(" ".join(["inspect", written(text), *options]))
    _, command, *arguments = shlex.split(message.splitlines()[-1])
    return message, done(command, *arguments)


@pytest.mark.parametrize(
    "text",
    [
        rows("id,day,vl,vl_qualitative", "a,0,900,Detected", "a,9,,Not detected", "a,20,,"),
        rows("id,day,vl,comment", "a,0,900,haemolysed", "a,9,,<LDL", "a,20,,repeat it"),
        rows("id,day,vl,cens", "a,0,900,0", "a,9,,1", "a,20,,0"),
        rows("id,day,concept,value_numeric,value_coded", "a,0,VL,900,", "a,9,VL,,Not detected"),
        rows("id,day,component,ord_value,ord_num_value", "a,0,VL,900,900", "a,9,VL,TND,9999999"),
        rows("id,day,test,value,valuenum", "a,0,VL,900,900", "a,9,VL,TND,0", "a,20,VL,QNS,0"),
        rows(
            "id,day,test,result",
            "a,0,HIV VIRAL LOAD,900",
            "a,9,HIV VIRAL LOAD QUALITATIVE,Not detected",
        ),
        rows("id,day,vl_roche,vl_abbott", "a,0,900,", "a,9,,TND"),
        rows("id,day,vl,log_vl", "a,0,900,#NUM!", "a,9,,TND"),
        rows("id,day,vl,voided", "a,0,900,0", "a,5,77,1", "a,9,TND,"),
        rows(
            "id,day,vl,result_status", "a,0,900,final", "a,5,77,entered-in-error", "a,9,TND,final"
        ),
        rows("id,day,vl,sample_type", "a,0,900,Plasma", "a,5,77,CSF", "a,9,TND,DBS"),
        rows(
            "id,day,vl,hbsag,EBV viral load",
            "a,0,900,Negative,7000",
            "a,9,TND,,",
            "a,20,,Negative,800",
        ),
        rows("id,day,vl,CV Number", "a,0,900,240100", "a,9,TND,240101", "a,20,,240102"),
    ],
)
def test_results_that_stand_apart_are_joined_and_others_are_not(text):
    cohort = read(text)
    assert values_of(cohort) == [900, "ND"]
    assert cohort.account.rows_read == text.count("\n")


def test_a_logarithm_is_used_where_there_are_no_copies():
    assert values_of(read(rows("id,day,vl,log10_vl", "a,0,,4.0", "a,9,500,2.7"))) == [10_000, 500]
    text = rows("id,day,test,result", "a,0,VL log,4.0", "a,9,VL log,n/c", "a,9,VL,500")
    assert values_of(read(text)) == [10_000, 500]


@pytest.mark.parametrize(
    ("header", "cells", "marker", "expected"),
    [
        ("ln_vl", np.log([20, 3_000]), "vl", [20, 3_000]),
        ("logRNA", np.log([20, 90_000]), "vl", [20, 90_000]),
        ("sqrt_cd4", [10, 25], "cd4", [100, 625]),
        ("CD4", np.sqrt(range(150, 180)), "cd4", list(range(150, 180))),
        ("CD4 (10^9/L)", [0.35, 1.2], "cd4", [350, 1_200]),
        ("CD4 %", [18, 31], "cd4_percent", [18, 31]),
    ],
)
def test_stored_forms(header, cells, marker, expected):
    lines = [f"a,{day},{cell}" for day, cell in enumerate(cells)]
    assert values_of(read(rows(f"id,day,{header}", *lines)), marker) == expected


def test_a_marker_needs_no_kind():
    rng = np.random.default_rng(0)
    columns = {"bili": rng.lognormal(0, 1, 60), "albumin": rng.normal(3.5, 0.4, 60), "HIV RNA": 900}
    pl.DataFrame({"id": np.arange(60) // 3, "day": np.arange(60), **columns}).write_csv("labs.csv")
    printed = done("inspect labs.csv --marker bili --marker albumin --marker", "HIV RNA")
    kinds = ["bili (kind log)", "albumin (kind linear)", "HIV RNA (kind vl)"]
    assert [kind for kind in kinds if kind not in printed] == []


def test_a_percentage_among_counts_is_not_averaged_in():
    lines = [
        f"a,{day},{test},{value}"
        for day in range(6)
        for test, value in (("CD4 abs", 400), ("CD4", 22))
    ]
    assert values_of(read(rows("id,day,test,result", *lines)), "cd4") == [400] * 6
    assert values_of(read(rows("id,day,cd4", "a,0,400", "a,0,22", "a,9,18%")), "cd4") == [400]


def test_a_similar_test_is_asked_about():
    text = rows("id,day,test,result", "a,0,HIV-1 RNA,900", "a,9,HIV viral load Zyxo,40")
    message, printed = settled(text)
    assert "'HIV viral load Zyxo' could be HIV viral load" in message
    assert "Zyxo" in printed
    assert values_of(read(text, ignore="HIV viral load Zyxo")) == [900]
    assert values_of(read(text, use="HIV viral load Zyxo")) == [900, 40]


def test_an_unknown_test_in_copies_is_asked_about():
    text = rows("id,day,test,result,unit", "a,0,Xyz,900,copies/mL", "a,0,CD4,400,/uL")
    assert asked(text).answers == {"use": ["Xyz"]}
    assert values_of(read(text, use=["Xyz"])) == [900]


def test_a_similar_column_is_asked_about_only_if_it_could_add_results():
    assert values_of(read(rows("id,day,vl,vl_zyxo", "a,0,900,905"))) == [900]
    text = rows("id,day,vl,vl_zyxo", "a,0,900,", "a,9,,40")
    assert asked(text).answers == {"use": ["vl_zyxo"]}
    assert values_of(read(text, use="vl_zyxo")) == [900, 40]


def test_words_beside_blanks_under_an_unknown_header_are_asked_about():
    text = rows("id,day,vl,extra", "a,0,900,", "a,9,,Not detected")
    assert asked(text).answers == {"use": ["extra"]}
    assert values_of(read(text, use="extra")) == [900, "ND"]


def test_units():
    text = rows(
        "id,day,test,result,unit",
        "a,0,VL,900,cp/mL",
        "a,1,VL,1000,IU/mL",
        "a,2,VL,85,10^3 copies/mL",
        "a,3,VL,50000,copies/L",
    )
    assert "units={'IU/mL': 'FACTOR'}" in str(asked(text))
    assert values_of(read(text, units={"iu/ml": 0.6})) == [900, 600, 85_000, 50]
    assert "depends on the assay" in str(asked(rows("id,day,VL (IU/mL)", "a,0,900")))
    assert "in the units" in str(
        asked(rows("id,day,test,result,unit", "a,0,CD4,400,/uL", "a,9,CD4,4,zorks"))
    )
    cohort = read(rows("id,day,rf", "a,0,<10 IU/mL", "a,9,14 IU/mL"), markers={"rf": "log"})
    assert (values_of(cohort, "rf"), cohort.plan.markers["rf"].unit) == (["<10", 14], "iu/ml")


def test_a_column_of_censoring_codes():
    lines = [f"a,{day},{50 if day < 4 else 700 * day},{int(day < 4)}" for day in range(9)]
    assert values_of(read(rows("id,day,rna,RNAcens", *lines)))[3:5] == ["<50", 2_800]
    muddled = [f"a,{day},{700 * day + 60},{day % 2}" for day in range(20)]
    assert asked(rows("id,day,rna,cens", *muddled)).answers.keys() == {"censor"}
    of_survival = [f"{day // 5},{day},{700 * day + 60},{day // 10}" for day in range(20)]
    assert values_of(read(rows("id,day,rna,censored", *of_survival)))[10] == 7_060


@pytest.mark.parametrize(
    ("header", "kind", "code"),
    [
        ("cd4", "cd4", 9999),
        ("cd4", "cd4", -99),
        ("hb", "linear", -999),
        ("hb", "linear", 99999),
        ("vl", "vl", -999),
    ],
)
def test_a_code_for_a_missing_result_is_left_out_and_counted(header, kind, code):
    lines = [f"a,{day},{cell}" for day, cell in enumerate([210, 340, code, 280, code])]
    cohort = read(rows(f"id,day,{header}", *lines), markers={header: kind})
    assert values_of(cohort, header) == [210, 340, 280]
    assert cohort.account.left_out == {"code for a missing result": 2}


def test_words_mean_what_they_mean_for_their_marker():
    assert values_of(read(rows("id,day,cd4", "a,0,400", "a,9,ND")), "cd4") == [400]
    ct = read(rows("id,day,Ct", "a,0,22.5", "a,9,Not detected"), markers=["Ct"])
    assert values_of(ct, "Ct") == [22.5, ">40"]
    assert "'Not detected' (1)" in str(
        asked(rows("id,day,x", "a,0,3", "a,9,Not detected"), markers={"x": "linear"})
    )


@pytest.mark.parametrize("spellings", [["bajo"] * 2, ["hi 5", "hi 7", "hi 9"], ["9999999"] * 2])
def test_a_spelling_that_recurs_stops_the_run(spellings):
    with refused("It recurs"):
        viral_loads({"a": [*range(100, 900), *spellings]})


def test_a_limit_that_an_older_assay_stored_as_a_number():
    rng = np.random.default_rng(0)
    courses = {at: [400, 400, 400, "<50", "<50"] for at in range(4)}
    courses |= {f"high{at}": rng.integers(60, 90_000, 5).tolist() for at in range(20)} | {
        "x": [70] * 5
    }
    result = tj.find_patterns(viral_loads(courses), resamples=0)
    assert result.assignments["pattern"].head(4).to_list() == ["DSVL"] * 4
    assert "equal 400 copies" in " ".join(result.notes)
    assert result.model.predict(viral_loads({"new": courses[0]}))["pattern"].item() == "DSVL"
    with refused("Give --lower-limit 400"):
        tj.classify(viral_loads(courses))


def test_classify_refuses_codes_as_patterns_does():
    written(rows("id,day,vl", *(f"{at // 3},{at},{at % 3 + 1}" for at in range(30))))
    assert "may be codes" in stopped("classify labs.csv --out out")


@pytest.mark.parametrize(
    ("header", "line", "days"),
    [
        ("id,vl,vl_m6,vl_m12", "a,900,80,TND", [0, 182.625, 365.25]),
        ("id,Baseline viral load,VL 6 months,VL 1 year", "a,900,80,TND", [0, 182.625, 365.25]),
        ("id,Date,VL,Date,VL,Date,VL", "a,1970-01-02,900,1970-01-09,80,1970-02-01,TND", [1, 8, 31]),
        (
            "id,Date,VL,Date.1,VL.1,Date.2,VL.2",
            "a,1970-01-02,900,1970-01-09,80,1970-02-01,TND",
            [1, 8, 31],
        ),
        (
            "id,Current_VL_Date,Current_Viral_Load,VL_Date_1969,VL_Result_1969,"
            "Previous VL,Previous VL date",
            "a,1970-02-01,TND,1969-12-31,900,80,1970-01-09",
            [-1, 8, 31],
        ),
    ],
)
def test_a_column_per_visit(header, line, days):
    cohort = read(rows(header, line))
    assert (values_of(cohort), results(cohort, "time")) == (
        [900, 80, "ND"],
        [(day,) for day in days],
    )


def test_results_are_never_their_own_times():
    text = rows("id,Month 0,Month 6,Month 12", "a,900,80,20")
    assert results(read(text, markers={"Month": "vl"}), "time") == [(0,), (182.625,), (365.25,)]
    falling = read(rows("id,T1,T2,T3", "a,6,5,4"), markers={"T": "linear"})
    assert values_of(falling, "T") == [6, 5, 4]
    assert asked(text).answers == {"markers": {"Month": None}}


def test_a_baseline_beside_a_row_per_visit_is_a_trait():
    assert values_of(read(rows("id,day,vl,baseline_vl", "a,5,80,900", "a,9,70,900"))) == [80, 70]


def visits(**columns):
    patient = np.repeat(np.arange(12), 4)
    noise = np.random.default_rng(0).integers(60, 99, 48)
    known = {
        "patient": patient + 1,
        "day": np.tile([0, 28, 90, 180], 12),
        "noise": noise,
        "row": np.arange(48),
        "trait": patient % 2,
        "own_trait": 30.5 + patient,
        "dates": pl.Series(np.tile([0, 28, 90, 180], 12) + patient).cast(pl.Int32).cast(pl.Date),
    }
    return pl.DataFrame({**{header: known[name] for header, name in columns.items()}, "vl": 900})


@pytest.mark.parametrize(
    ("columns", "patient", "time"),
    [
        ({"sbj.id": "patient", "txday": "day", "arm": "trait"}, "sbj.id", "txday"),
        ({"n": "row", "num": "patient", "wt": "own_trait", "day": "day"}, "num", "day"),
        ({"who": "patient", "grp": "trait", "when": "day", "z": "noise"}, "who", "when"),
        ({"id": "patient", "bp_dia": "noise", "bp_d": "dates"}, "id", "bp_d"),
        ({"id": "row", "patient_id": "patient", "day": "day"}, "patient_id", "day"),
    ],
)
def test_ids_and_times_are_found_by_their_cells(columns, patient, time):
    file = tj.read_cohort(visits(**columns)).account.files[0]
    assert (file.id_column, file.time_columns) == (patient, [time])


def test_cells_that_settle_nothing_are_asked_about():
    with refused("no column looks like the time"):
        tj.read_cohort(visits(id="patient", bp_dia="noise"))
    with refused("each of 'u', 'v' could be the patient id"):
        tj.read_cohort(visits(u="patient", v="patient", day="day"))


def test_of_two_units_of_one_time_the_finer_is_taken():
    frame = visits(id="patient", day="day").with_columns(week=pl.col("day") // 7)
    assert tj.read_cohort(frame).account.files[0].time_columns == ["day"]


def test_two_people_under_one_id():
    lines = [
        f"{site},{number},{sex},{day},900"
        for site, sex in (("Hill", "F"), ("Lake", "M"))
        for number in range(3)
        for day in range(3)
    ]
    message, printed = settled(rows("facility,art_number,sex,day,vl", *lines))
    assert "give --id facility --id art_number" in message
    assert tj.read_cohort("labs.csv", id=["facility", "art_number"]).ids[:2].to_list() == [
        "Hill/0",
        "Hill/1",
    ]
    assert "facility and art_number" in printed
    assert len(tj.read_cohort("labs.csv", ignore="sex")) == 3


def test_one_slip_of_sex_is_counted():
    lines = [f"{at // 3},{'M' if at == 4 else 'F'},{at},900" for at in range(90)]
    assert read(rows("id,sex,day,vl", *lines)).account.shared_ids == 1


def test_placeholders_are_no_patients():
    lines = [f"P{at},0,900" for at in range(30)] + [
        f"{none},9,900" for none in ("NULL", "\\N", "NA")
    ]
    assert read(rows("id,day,vl", *lines)).account.left_out == {"no patient id": 3}


def test_leading_zeros_that_one_file_lost():
    files = written("id,day,vl\n007,0,900"), written("id,day,vl\n7,9,80", "b.csv")
    with refused("--id-zeros same"):
        tj.read_cohort(files)
    assert tj.read_cohort(files, id_zeros="same").ids.to_list() == ["007"]
    assert len(tj.read_cohort(files, id_zeros="distinct")) == 2


def test_one_error_asks_everything():
    text = rows(
        "patient_id,mrn,date,test,result,unit",
        "a,1,03/04/2020,HIV RNA,900,IU/mL",
        "a,1,05/04/2020,HIV viral load Zyxo,40,",
        "a,1,06/04/2020,CD4,odd,",
    )
    message = stopped(f"inspect {written(text)}")
    causes = [
        "5 things",
        "could be the patient id",
        "Zyxo",
        "more than one order",
        "IU/mL=FACTOR",
        "'odd'",
    ]
    assert [cause for cause in causes if cause not in message] == []
    assert message.splitlines()[-1].startswith("  trajecta inspect labs.csv --id patient_id")


def test_what_is_offered_where_no_marker_is_found():
    text = rows(
        "id,date,Result Value,CV Number",
        "a,2020-01-15,Target Not Detected,240100",
        "a,2020-06-15,900,240101",
    )
    message, printed = settled(text)
    assert "Its cells suggest --marker 'Result Value=vl'" in message
    assert "Not detected" in printed


@pytest.mark.parametrize(
    ("header", "measured", "other", "expected"),
    [
        ("commentaire", "", ",Non détecté", "ND"),
        ("vl_undetectable", "Unchecked", ",Checked", "ND"),
        ("indetectavel", "Não", ",Sim", "ND"),
        ("operator", "EQ", "40,LT", "<40"),
        ("signe", "", "40,inf", "<40"),
        ("result_text", "", "40,<40", "<40"),
        ("interpretation", "Detected", "40,Not detected", "ND"),
        ("lloq_flag", "0", "40,1", "<40"),
        ("muestra", "Plasma", "55,LCR", None),
        ("source", "Plasma", "55,Semen", None),
        ("statut", "Validé", "777,Annulé", None),
        ("anulado", "0", "777,1", None),
        ("date_voided", "", "777,2020-01-15", None),
        ("unidade", "CS Matola", "777,CS Boane", 777),
        ("RDW-CV", "12.9", "777,13.4", 777),
    ],
)
def test_a_column_beside_the_results(header, measured, other, expected):
    lines = [f"a,{day},{900 + day},{measured}" for day in range(3)]
    cohort = read(rows(f"id,day,vl,{header}", *lines, f"a,9,{other}"))
    assert values_of(cohort) == [900, 901, 902, *filter(None, [expected])]


@pytest.mark.parametrize(
    ("header", "days"),
    [
        ("CV basal,CV 6 meses,CV 1 año", [0, 182.625, 365.25]),
        ("CV J0,CV J30,CV 2 ans", [0, 30, 730.5]),
        ("bvl,vl6m,vl12m", [0, 182.625, 365.25]),
        ("vl_d-14,vl_d0,vl_d28", [-14, 0, 28]),
        ("vl_week-0,vl_week-2,vl_week-4", [0, 14, 28]),
        ("VL Jan 1970,VL Jul 1970,VL Jan 1971", [14, 195, 379]),
    ],
)
def test_visits_in_other_words(header, days):
    assert results(read(rows(f"id,{header}", "a,900,80,TND")), "time") == [(day,) for day in days]


def test_a_visit_that_is_not_understood_is_asked_about():
    assert "'CV S'" in str(asked(rows("id,CV S4,CV M6,CV M12", "a,900,80,TND")))
    assert "Join them" in str(asked(rows("id,year,month,vl", "a,2019,7,900", "a,2020,1,80")))


def test_an_events_id_is_no_time():
    text = rows("Event,id,Event date,Viral load", "Zq0kP,a,1970-01-03,900", "Lm2aB,a,1970-02-01,80")
    assert results(read(text), "time") == [(2,), (31,)]


def test_numbers_too_small_to_square_are_refused():
    assert "'3e-300'" in str(asked(rows("id,day,x", "a,0,3e-300"), markers={"x": "linear"}))


def test_the_account_gives_no_kind_before_the_values_have_settled_it():
    skewed = pl.DataFrame({"id": "a", "day": range(5), "crp": [1, 2, 3, 40, 500]})
    cohort = tj.read_cohort(skewed, markers=["crp"])
    assert cohort.markers["crp"].kind == "log"
    assert cohort.account.files[0].markers == {"crp": "crp, read as numbers"}


@pytest.mark.parametrize(
    ("header", "low", "high"),
    [
        ("vl_suppressed", "Yes", "No"),
        ("unsuppressed", "0", "1"),
        ("Viral load category", "Suppressed", "Unsuppressed"),
    ],
)
def test_blanks_that_another_column_calls_suppressed_are_not_lost(header, low, high):
    text = f"id,day,vl,{header}\na,0,5000,{high}\na,90,,{low}\na,200,,{low}\na,300,,\n"
    measured = text + f"a,400,797,{low}\n"
    cohort = read(measured, **asked(measured).answers)
    assert (
        values_of(cohort) == values_of(read(measured, plan=cohort.plan)) == [5_000, "<", "<", 797]
    )
    assert values_of(read(text, ignore=header)) == [5_000]
    spelt_out = text + f"b,0,TND,{low}\nb,90,<40,{low}\n"
    assert values_of(read(spelt_out)) == [5_000, "ND", "<40"]
