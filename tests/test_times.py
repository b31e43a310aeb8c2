from datetime import date, datetime, timedelta

import pandas as pd
import polars as pl
import pytest
from helpers import asked, read, refused, results, written

import trajecta as tj

MAY_15 = (date(2017, 5, 15) - date(1970, 1, 1)).days


def times(*cells, header="date", **options):
    frame = pl.DataFrame({"id": "a", header: list(cells), "vl": 500})
    return [time for (time,) in results(tj.read_cohort(frame, **options), "time")]


@pytest.mark.parametrize(
    "cell",
    [
        "2017-05-15",
        "2017/5/15",
        "15-May-2017",
        "15-MAY-17",
        "15MAY2017",
        "May 15, 2017",
        "15/05/2017",
        "05/15/2017",
        "15.05.2017",
        "20170515",
        "15 mai 2017",
        "15 de mayo de 2017",
        "42870",
        "Monday, 15th May 2017",
        "2017-05-15 00:00:00",
        20170515,
        42870,
        date(2017, 5, 15),
    ],
)
def test_dates(cell):
    assert times(cell) == [MAY_15]


@pytest.mark.parametrize(
    "cell",
    [
        "2017-05-15T18:00",
        "2017-05-15 18:00:00.000",
        "2017-05-15T18:00:00Z",
        "2017-05-15T18:00:00+02:30",
        "2017-05-15 18:00:00-0500",
        "5/15/2017 6:00 PM",
        "15MAY2017:18:00:00",
        "15-MAY-17 06.00.00.000000000 PM",
        "201705151800",
        "20170515T180000",
        datetime(2017, 5, 15, 18),
    ],
)
def test_timestamps(cell):
    assert times(cell) == [MAY_15 + 0.75]


def test_the_whole_column_settles_day_and_month():
    assert (
        times("06/05/2017", "15/05/2017")
        == times("05/06/2017", "05/15/2017")
        == [MAY_15 - 9, MAY_15]
    )
    with refused("'03/04/2020' could be read in more than one order") as caught:
        times("03/04/2020")
    assert "date_order='dmy' or date_order='mdy'" in str(caught.value)
    assert (
        times("05/06/2017", date_order="mdy") == times("17-05-06", date_order="ymd") == [MAY_15 - 9]
    )
    with refused("has another order of day and month"):
        times("15/05/2017", "05/16/2017")


def test_units_come_from_the_header_or_the_option():
    assert times(2, header="Week") == times(2, header="time", time_unit="weeks") == [14]
    assert times("1,5", header="years_since_start") == times(18, header="month") == [547.875]
    cohort = read("id,time,vl\na,0,500\na,1,500\na,2,500\nb,0,900\nb,1,900\nb,2,900")
    with refused("give --time-unit"):
        tj.find_patterns(cohort)
    assert len(tj.cluster_trajectories(cohort, 2).assignments) == 2


def test_typed_times_in_frames():
    assert times(timedelta(hours=36), header="time") == [1.5]
    frame = pd.DataFrame({"id": "a", "date": pd.to_datetime(["2017-05-15", None]), "vl": 500})
    assert results(tj.read_cohort(frame), "time") == [(MAY_15,)]


def test_rows_without_a_time_are_counted():
    rows = [f"a,{day},500" for day in range(200)]
    cohort = read("\n".join(["id,day,vl", *rows, "a,,500", "a,soon,500"]))
    assert cohort.account.left_out == {"no time": 1, "unreadable time": 1}
    with refused("column 'date', row 2: '2017-15-35' is not a time"):
        times("2017-05-15", "2017-15-35")
    assert times("2017-05-15", "1900-01-01", "31/12/9999", "0000-00-00", "2016") == [MAY_15]


@pytest.mark.parametrize(
    ("header", "chosen"),
    [
        ("Date of birth,Result date,Collection Date", "Collection Date"),
        ("time,visit,day", "day"),
        ("date,DOB,week", "week"),
        ("ART start date,cd4_date,vl_date", "vl_date"),
    ],
)
def test_the_sample_time_is_chosen(header, chosen):
    cohort = read(f"id,{header},vl\na,9,1,0,500\na,9,2,30,500")
    assert cohort.account.files[0].time_columns == [chosen]


def test_no_or_several_time_columns():
    with refused("no column looks like the time of the sample"):
        read("id,birth date,vl\na,1980-01-01,500")
    with refused("each of 'day', 'week' could be the time"):
        read("id,day,week,vl\na,0,0,500\na,7,1,500")
    with refused("not on one axis"):
        tj.read_cohort(
            written("id,day,vl\na,0,500"), written("id,date,cd4\na,2020-01-01,500", "b.csv")
        )


WINDOWED = "id,day,start,vl\na,-30,10,100\na,0,10,200\na,20,10,300\na,40,10,400\nb,5,,500"


@pytest.mark.parametrize(
    ("origin", "kept"),
    [("first", [100, 200, 500]), ("zero", [200, 300, 500]), ("start", [300, 400])],
)
def test_windows(origin, kept):
    cohort = read(WINDOWED, origin=origin, from_day=0, until_day=30)
    assert [value for (value,) in results(cohort, "value")] == kept
    assert (
        cohort.account.rows_read
        == cohort.account.results_used + sum(cohort.account.left_out.values())
        == 5
    )


def test_an_origin_from_another_file():
    labs = written("id,date,vl\na,2020-01-01,100\na,2020-03-01,200\nb,2020-03-01,300")
    cohort = tj.read_cohort(
        labs, written("id,art\na,15/02/2020", "b.csv"), origin="art", from_day=0, min_results=1
    )
    assert results(cohort, "patient", "value") == [("a", 200)]
    assert cohort.account.left_out == {
        "per-patient data": 1,
        "no origin": 1,
        "outside the window": 1,
    }


def test_a_patient_without_an_origin_is_excluded():
    found = tj.classify(read(WINDOWED, origin="start"))
    assert found.excluded.rows() == [("b", "no start to count days from")]


def test_windows_that_cannot_be_applied():
    with refused("Give --origin zero"):
        read(WINDOWED, until_day=30)
    with refused("Dates have no zero"):
        times("2020-01-01", origin="zero")
    with refused("a window needs days"):
        times(1, header="time", until_day=3)
    with refused("must not be after"):
        times(1, from_day=4, until_day=3)


@pytest.mark.parametrize(
    ("cells", "header", "days"),
    [
        (["Baseline", "Week 24", "W48", "Visit 5 (Week 96)"], "visit", [0, 168, 336, 672]),
        (["baseline_arm_1", "month_6_arm_1", "2 years"], "redcap_event_name", [0, 182.625, 730.5]),
        (["Baseline", "4"], "week", [0, 28]),
        (["1970-01", "1970-07"], "date", [14, 195]),
        ([197001, 197007], "month", [14, 195]),
        (["Jan 1970", "07/1970"], "date", [14, 195]),
        (["10. Mär 1970", "11-Mrz-70"], "date", [68, 69]),
        (["05OCT1970", "05OCT70:06:00:00"], "date", [277, 277.25]),
        ([15011970, 5021970], "date", [14, 35]),
        (["2170-01-01 06:00"], "charttime", [73_049.25]),
    ],
)
def test_labels_months_and_shifted_years(cells, header, days):
    assert times(*cells, header=header) == days


def test_a_label_without_a_time_is_asked_about():
    cells = ["Screening", "Baseline", "Week 4"]
    with refused("'Screening' is not a time"):
        times(*cells, header="visit")
    assert times(*cells, header="visit", ignore="Screening") == [0, 28]


def test_two_digit_years_do_not_depend_on_today():
    assert times("29/05/67", "15/05/17")[0] == times("15.05.17")[0] == MAY_15
    year_first = [f"17-05-{day}" for day in (15, 16, 29, 30)]
    assert (
        times(*year_first)[0] == times(*(f"{day}-05-17" for day in (15, 16, 29, 30)))[0] == MAY_15
    )
    with refused("--date-order dmy or --date-order ymd"):
        times("15-05-17")


def test_a_result_belongs_to_its_local_day():
    west = pl.Series([datetime(2017, 5, 15, 23)]).dt.replace_time_zone("America/Los_Angeles")
    frame = pl.DataFrame({"id": "a", "date": west, "vl": 500})
    assert results(tj.read_cohort(frame), "time")[0][0] // 1 == MAY_15
    assert (
        times("2017-05-15T23:30-08:00")[0] // 1 == times("2017-05-15T00:30+03:00")[0] // 1 == MAY_15
    )


def test_a_date_far_from_all_others_is_left_out_and_listed():
    lines = [f"{at // 4},{2015 + at % 4}-03-15,500" for at in range(40)]
    account = read("\n".join(["id,date,vl", *lines, "3,2091-03-15,500"])).account
    assert account.left_out == {"date far from all others": 1}
    assert account.files[0].unreadable == [{"column": "date", "row": 42, "text": "2091-03-15"}]
    shifted = read("\n".join(["id,date,vl", *lines, "own,2191-03-15,500"])).account
    assert shifted.left_out == {}


@pytest.mark.parametrize("step", [1, 0.25, 10**15])
def test_shuffled_rows_are_sorted_whatever_the_span_of_times(step):
    rows = [(patient, visit * step, 100 + visit) for patient in range(40) for visit in range(5)]
    export = pl.DataFrame(rows, ["id", "time", "vl"], orient="row")
    cohort = tj.read_cohort(export.sample(fraction=1, shuffle=True, seed=0))
    assert cohort.to_frame()["value"].to_list() == export["vl"].to_list()


@pytest.mark.parametrize("header", ["date_of_last_vl", "last_vl_date", "LastVLDate"])
def test_a_result_that_is_carried_on_to_later_visits_does_not_count_at_each(header):
    rows = ["2020-01-15,5000,2020-01-15", "2020-01-15,5000,2020-06-20", "2020-07-14,60,2020-09-20"]
    text = "\n".join([f"id,{header},vl,visit_date", *(f"a,{row}" for row in rows)])
    assert results(read(text, **asked(text).answers), "value") == [(5_000,), (60,)]
    assert len(results(read(text, ignore=header))) == 3
    assert asked(text, plan=asked(text).plan).answers == {"use": [header]}
    assert len(results(read(text, plan=read(text, time="visit_date").plan))) == 3
    both = text.replace(",vl,", ",last_vl,")
    assert results(read(both, use=["last_vl", header]), "value") == [(5_000,), (60,)]
    # The same on all of a patient's rows, it only sums them up.
    assert len(results(read(text.replace("2020-07-14", "2020-01-15")))) == 3


def test_results_without_a_collection_date_may_take_that_of_the_test():
    text = "id,sample_date,vl,date_tested\na,2020-01-15,5000,2020-01-20\na,,60,2020-01-25\n"
    text += "a,2020-02-14,70,2020-02-19\n"
    cohort = read(text, **asked(text).answers)
    assert results(cohort, "time") == [(18_276,), (18_286,), (18_306,)]
    assert results(read(text, plan=cohort.plan)) == results(cohort)
    assert asked(text, plan=asked(text).plan).answers == {"use": ["date_tested"]}
    assert read(text, ignore="date_tested").account.left_out == {"no time": 1}
    assert read(text.replace(",60,", ",,")).account.left_out == {"missing result": 1}
