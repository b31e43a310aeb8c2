"""A programme's state, against plain computations."""

import json
from datetime import date, timedelta
from pathlib import Path

import fit_rebound_model
import numpy as np
import polars as pl
import pytest
from helpers import done, frame_of, page_in, refused, snapshot
from scipy import stats
from scipy.optimize import LinearConstraint, milp
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import trajecta as tj
from trajecta.hiv.rebound import BUILT_IN, history_terms
from trajecta.monitoring.rates import Funnel
from trajecta.monitoring.state import viral_load_of, with_a_result

TODAY = date(2023, 8, 17)


def programme(patients=900, sites=12, seed=3):
    """Sites differ in size, and some patients transfer for a while."""
    frame = tj.simulate_cohort(patients, seed)
    number = pl.col("patient_id").str.slice(4).cast(int)
    home = ((number * 7 % 997 / 997) ** 2.5 * sites).cast(int)
    is_away = (number % 9 == 0) & (pl.col("collection_date").dt.year() % 2 == 0)
    site = pl.format("Site {}", pl.when(is_away).then(0).otherwise(home))
    return frame.with_columns(
        site=site, district=pl.when(is_away | (home < 2)).then(1).otherwise(2)
    )


def naive(frame, today):
    """A row per patient, from the lab's own text."""
    rows = []
    known = frame.filter(pl.col("collection_date") <= today)
    for visits in known.partition_by("patient_id"):
        tests = [row for row in visits.to_dicts() if row["viral_load"] != "Failed"]
        if not tests:
            continue
        texts = [row["viral_load"] for row in tests]
        is_high = [text[0] == ">" or (text.isdigit() and int(text) > 1_000) for text in texts]
        days = (today - tests[-1]["collection_date"]).days
        status = (
            "unsuppressed"
            if is_high[-1]
            else "undetectable"
            if texts[-1] == "TND"
            else "suppressed"
        )
        run = [row for at, row in enumerate(tests) if all(is_high[at:])]
        span = (run[-1]["collection_date"] - run[0]["collection_date"]).days if run else 0
        rows.append(
            {
                "patient": visits["patient_id"][0],
                "who_status": "no recent result" if days > 456 else status,
                "last_viral_load": float(texts[-1].strip("<>").replace("TND", "0")),
                "days_since_last_result": days,
                "overdue": days > (91 if is_high[-1] else 365),
                "confirmed_failure": span >= 90,
                "results": len(tests),
                "site": visits["site"][-1],
            }
        )
    return pl.DataFrame(rows)


@pytest.fixture(scope="module")
def monitored():
    return tj.monitor(programme(), as_of=TODAY, by=["site", "age"], since="2022-08-17")


def test_every_patient_has_the_naive_row(monitored):
    expected = naive(programme(), TODAY)
    assert monitored.assignments.select(expected.columns).equals(expected)
    rows = monitored.assignments
    assert rows["pattern"].is_null().equals(rows["results"] < 3, check_names=False)
    assert rows.filter(pl.col("results") < 3)["last_over_1000"].any()
    is_low = rows["last_viral_load"] < 200
    assert rows["rebound_risk"].is_not_null().equals(is_low, check_names=False)
    classified = tj.classify(programme(), as_of=TODAY).assignments.select("patient", "pattern")
    assert rows.select("patient", "pattern").drop_nulls().equals(classified)


def test_counts_by_site_and_quarter_and_moves_are_the_naive_ones(monitored):
    rows = naive(programme(), TODAY)
    status = pl.col("who_status")
    counted = {
        "patients": pl.len(),
        "tested": (pl.col("days_since_last_result") <= 365).sum(),
        "suppressed": status.is_in(["suppressed", "undetectable"]).sum(),
        "unsuppressed": (status == "unsuppressed").sum(),
    }
    expected = rows.group_by(level="site").agg(**counted, overdue=pl.col("overdue").sum())
    table = monitored.tables["by_site"]
    assert set(table.select(expected.columns).rows()) == set(expected.rows())
    assert table["level"].to_list() == [f"Site {at}" for at in range(12)]
    first = table.row(0, named=True)
    interval = stats.binomtest(first["suppressed"], first["with_a_status"]).proportion_ci(
        method="wilson"
    )
    assert (first["suppression_lower"], first["suppression_upper"]) == pytest.approx(interval)
    assert monitored.tables["by_age"]["level"][0] == "15 to 24"

    trend = monitored.tables["trend"]
    assert trend["quarter"].tail(2).to_list() == ["2023 Q2", "2023 Q3, so far"]
    then = naive(programme(), date(2022, 12, 31)).select(**counted)
    assert trend.filter(quarter="2022 Q4").select(then.columns).rows() == then.rows()

    earlier = naive(programme(), date(2022, 8, 17)).select("patient", earlier=status)
    moved = rows.join(earlier, "patient").group_by("earlier", "who_status").len()
    moves = monitored.tables["status_moves"].filter(pl.col("patients") > 0).drop("as_of")
    assert set(moves.rows()) == set(moved.rows())
    shares = monitored.tables["patterns_by_site"].filter(level="Site 0", pattern="RVL")
    assert shares["patients"].item() == len(
        monitored.assignments.filter(site="Site 0", pattern="RVL")
    )


def test_nothing_after_the_date_changes_any_output():
    frame = programme()
    day = date(2021, 3, 31)
    for folder, rows in {
        "all": frame,
        "cut": frame.filter(pl.col("collection_date") <= day),
    }.items():
        rows.write_csv("labs.csv")
        done(f"monitor labs.csv --as-of {day} --by site --since 2020-06-30 --out {folder}")
    whole, cut = snapshot("all"), snapshot("cut")
    assert [name for name in whole if whole[name] != cut[name]] == []


def test_a_label_changes_only_with_new_results():
    frame = programme()
    before, after = (
        tj.monitor(frame, as_of=day).assignments for day in (TODAY, TODAY + timedelta(60))
    )
    both = before.join(after, ["patient", "results"])
    assert 100 < len(both) < len(before)
    assert both["pattern"].equals(both["pattern_right"], check_names=False)


def test_the_schedule_the_edges_and_the_follow_up_list():
    histories = {
        "failing": [(-400, 5_000), (-200, 2_000), (-10, 1_001)],
        "just_high": [(-170, 5_000), (-91, 90_000)],
        "high_and_late": [(-92, ">750000")],
        "at_1000": [(-365, 1_000)],
        "late": [(-366, "TND")],
        "lost": [(-2_000, "TND")],
        "unsure": [(-5, "<400")],
    }
    rows = [
        (name, TODAY + timedelta(day), str(vl))
        for name, own in histories.items()
        for day, vl in own
    ]
    frame = pl.DataFrame(rows, ["id", "date", "vl"], orient="row")
    result = tj.monitor(frame, as_of=TODAY)
    assert result.follow_up.select("patient", "reason", "days_overdue").rows() == [
        ("failing", "confirmed failure", 0),
        ("high_and_late", "over 1,000, and overdue for a repeat test", 1),
        ("just_high", "over 1,000", 0),
        ("late", "overdue", 1),
        ("lost", "overdue", 1_635),
    ]
    assert result.assignments.drop_nulls("rebound_risk")["patient"].to_list() == ["late", "lost"]
    assert result.summary["settings"]["rebound_model"] == "built-in"
    stricter = tj.monitor(frame, as_of=TODAY, test_every="6m", retest_after=9).assignments
    assert stricter.filter(~pl.col("overdue"))["patient"].to_list() == ["unsure"]


def test_the_report_answers_first_and_names_no_patient(monitored):
    monitored.save("out", word=True)
    page = page_in("out")
    first = page[: page.index("<nav>")]
    overdue = monitored.assignments["overdue"].sum()
    wanted = [
        "As of 2023-08-17",
        "Unsuppressed",
        f"Overdue for a test: {overdue} ",
        "risk of rebound",
    ]
    wanted += ["Most unsuppressed: Site 0", "not for deciding one patient's care"]
    assert [text for text in wanted if text not in first] == []
    assert "SIM-" not in page + "".join(map(str, monitored.tables.values()))
    assert pl.read_csv("out/follow_up.csv")["priority"].is_sorted()
    assert monitored.join(programme()).columns[-2:] == ["pattern", "rebound_risk"]


def test_history_terms_match_a_plain_computation():
    cohort = tj.read_cohort(frame_of({"a": [9_000], "b": [500, "TND", 60, 3_000, 20, "<20", 100]}))
    viral_load = viral_load_of(with_a_result(cohort, tj.load_model()))
    levels = np.log10(np.array([500, 0, 60, 3_000, 20, 0]) + 10) - 1
    ages = np.arange(6)[::-1]
    expected = [
        np.average(levels, weights=0.6**ages),
        levels[3],
        levels[3],
        np.average([1, 0, 0, 1, 0, 0], weights=0.88**ages),
        np.log(2),
        np.log(4),
        np.log(6),
        0,
        900 / 365.25,
    ]
    first, later = history_terms(viral_load, np.array([2, 6]))
    np.testing.assert_allclose(later, expected)
    assert (first[1], first[2]) == (levels[0], 0)


def test_rochesters_last_results_are_predicted(shared):
    path = shared / "data" / "rochester.csv"
    rows = (
        tj.read_cohort(path)
        .to_frame()
        .select("patient", day="time", vl=pl.col("value").fill_null(0))
    )
    is_last = pl.col("patient").is_last_distinct()
    risks = tj.monitor(rows.filter(~is_last)).assignments.filter(pl.col("results") >= 3)
    both = risks.drop_nulls("rebound_risk").join(rows.filter(is_last), "patient")
    rebounded = both["vl"].to_numpy() >= 200
    assert (len(both), rebounded.sum()) == (1_289, 68)
    assert roc_auc_score(rebounded, both["rebound_risk"]) >= 0.82
    log_odds = stats.logistic.ppf(both["rebound_risk"])[:, None]
    assert 0.8 < LogisticRegression(alpha=1e-9).fit(log_odds, rebounded).coef_.item() < 1.2
    stored, again = json.loads(BUILT_IN.read_bytes()), fit_rebound_model.fit(path)
    assert stored["coefficients"] == pytest.approx(again["coefficients"], abs=1e-4)


@pytest.mark.parametrize("from_last", [0, 1])
def test_no_risks_where_the_history_adds_nothing(from_last):
    rng = np.random.default_rng(0)
    courses = {}
    for patient in range(1_500):
        own = [100]
        for _ in range(6):
            chance = 0.03 + 0.3 * from_last * (own[-1] if own[-1] < 200 else 50) / 200
            own.append(rng.integers(300, 9_000) if rng.random() < chance else rng.integers(21, 200))
        courses[patient] = own[1:]
    result = tj.monitor(tj.read_cohort(frame_of(courses), lower_limit=0))
    assert result.assignments["rebound_risk"].count() == 0
    assert "No risks of rebound are given" in " ".join(result.notes)
    assert "at_risk" not in result.tables["indicators"]["indicator"]
    # These days count from each patient's own first, so there is no day for all.
    assert result.assignments["overdue"].count() == 0


def test_the_back_test_holds_patients_out(monitored, monkeypatch):
    honest = monitored.tables["back_test"].row(0, named=True)
    assert honest["auc"] > honest["auc_of_last_result"] > 0.5
    calibration = monitored.tables["calibration"]
    assert calibration["rebounds"].sum() == honest["rebounds"]
    sizes = []
    fit = LogisticRegression.fit
    monkeypatch.setattr(
        LogisticRegression, "fit", lambda self, x, y: sizes.append(len(y)) or fit(self, x, y)
    )
    tj.monitor(programme(), as_of=TODAY)
    assert [sizes[0], sum(sizes[1:])] == [honest["predictions"], 4 * honest["predictions"]]


@pytest.mark.parametrize("spread", [0, 0.04])
def test_a_funnel_flags_few_ordinary_sites_of_any_size(spread):
    rng = np.random.default_rng(0)
    totals = np.round(10 ** rng.uniform(0.5, 3.5, 4_000))
    counts = rng.binomial(totals.astype(int), rng.normal(0.85, spread, 4_000).clip(0, 1))
    limits = Funnel(counts, totals).lower(totals, 0.001)
    assert (counts / totals < limits).mean() < 0.004
    assert limits[totals > 300].min() > 0.65


def test_a_poor_site_is_named_unless_it_is_small():
    sizes = {"a": 200, "b": 200, "c": 200, "poor": 60, "tiny": 8}
    rows = [
        (
            f"{site}{at}",
            TODAY,
            50_000 + at
            if at % (10 if size > 60 else 4) == 0 or site == "tiny" or (site == "poor" and at < 20)
            else 0,
            site,
        )
        for site, size in sizes.items()
        for at in range(size)
    ]
    result = tj.monitor(pl.DataFrame(rows, ["id", "date", "vl", "site"], orient="row"), by="site")
    assert "Unusually low suppression: poor." in repr(result)
    assert [text.get_text() for text in result.figure("funnel_site").axes[0].texts] == ["poor"]


@pytest.mark.parametrize(("patients", "sites"), [(900, 12), (250, 4), (400, 7), (600, 5)])
def test_no_small_count_follows_from_the_tables_together(patients, sites):
    """Unknown is how many patients have each site, sex and state. Districts hold whole sites."""
    by = ["site", "district", "sex"]
    result = tj.monitor(programme(patients, sites), as_of=TODAY, by=by, min_cell=11)
    rows = result.assignments.with_columns(
        tested=pl.col("days_since_last_result") <= 365,
        suppressed=pl.col("who_status").is_in(["suppressed", "undetectable"]),
        unsuppressed=pl.col("who_status") == "unsuppressed",
        patients=True,
    )
    states = ["patients", "tested", "suppressed", "unsuppressed", "overdue"]
    kinds = rows.select("site", "district").unique().join(rows.select("sex").unique(), how="cross")
    kinds = kinds.join(rows.select(*states, "who_status").unique(), how="cross")
    facts = [(pl.lit(True), len(rows))]
    facts += [
        (pl.col("who_status") == one, count)
        for one, count in result.tables["groups"].select("who_status", "patients").rows()
    ]
    facts.append(
        (pl.col("overdue"), result.tables["indicators"].filter(indicator="overdue")["patients"][0])
    )
    small = []
    for name in by:
        table = result.tables[f"by_{name}"]
        for row in table.to_dicts():
            is_in = pl.col(name) == row["level"]
            if row["level"] == "(other)":
                is_in = ~pl.col(name).is_in(table["level"].to_list())
            facts += [(is_in & pl.col(state), row[state]) for state in states]
            small += [is_in & (pl.col(state) == side) for state in states for side in (True, False)]

    def vector(holds):
        return kinds.with_columns(x=holds)["x"].to_numpy().astype(float)

    shown = [(vector(holds), count) for holds, count in facts if count is not None]
    counts = [count for _, count in shown]
    assert not any(0 < count < 11 for count in counts)
    known = LinearConstraint(np.array([one for one, _ in shown]), counts, counts)
    small = [holds for holds in small if 0 < rows.select(holds.sum()).item() < 11]
    assert (len(small) > 2, len(shown) > 15) == (True, True)
    for holds in small:
        low, high = (
            sign * milp(sign * vector(holds), constraints=known, integrality=1).fun
            for sign in (1, -1)
        )
        assert high - low > 0.5, holds
    result.save("out")


def test_a_small_site_is_not_named_in_public():
    frame = programme(300).with_columns(
        site=pl.when(pl.col("patient_id") < "SIM-0000004").then(pl.lit("Secret")).otherwise("site")
    )
    result = tj.monitor(frame, by="site", since="2023-01-01")
    assert "Secret" in result.tables["by_site"]["level"]
    result.with_min_cell(11).save("out")
    files = [
        path for path in Path("out").rglob("*.*") if path.stem not in ("assignments", "follow_up")
    ]
    assert [path for path in files if b"Secret" in path.read_bytes()] == []


def test_a_saved_model_gives_its_patterns_and_names(clinic, export):
    model = tj.find_patterns(clinic, resamples=0, names={"DSVL": "Steady"}).model
    rows = tj.monitor(export, model=model).assignments.drop_nulls("pattern")
    assert rows.select("pattern", "pattern_name").equals(model.predict(export)[:, 1:3])


def test_what_cannot_be_monitored(clinic, export):
    frame = export.with_columns(
        weight=pl.col("patient_id").str.slice(4).cast(int) * 1.01, surname=pl.col("site")
    )
    for options, message in [
        ({"since": "2030-01-01"}, "--since must be before 2024-12"),
        ({"since": "last year"}, "--since must be a date"),
        ({"as_of": "2001-01-01"}, "Too few patients"),
        ({"by": "weight"}, "too many values"),
        ({"by": "surname"}, "could identify them"),
        ({"test_every": "0"}, "--test-every must be over 0"),
        ({"risk_from": 20}, "--risk-from is a chance"),
        (
            {"model": tj.ShapeClusters(2).fit(clinic).model_},
            "--model must be of viral-load patterns",
        ),
    ]:
        with refused(message):
            tj.monitor(frame, **options)


def test_two_failing_sites_do_not_hide_each_other():
    rng = np.random.default_rng(0)
    totals = np.array([310.0, 40, *rng.integers(30, 450, 14)])
    counts = rng.binomial(totals.astype(int), [0.56, 0.4, *[0.93] * 14])
    is_low = counts / totals < Funnel(counts, totals).lower(totals, 0.001)
    assert np.flatnonzero(is_low).tolist() == [0, 1]


@pytest.mark.parametrize("slips", [1, 12])
def test_mistyped_years_do_not_make_everyone_overdue(slips):
    frame = programme(300)
    dates = [date(2025, 12, 10) - timedelta(27 * at) for at in range(slips)]
    slip = frame[[0] * slips].with_columns(collection_date=pl.Series(dates))
    for analyse in (tj.monitor, lambda rows: tj.find_patterns(rows, resamples=0)):
        clean, slipped = (analyse(rows) for rows in (frame, pl.concat([frame, slip])))
        assert clean.assignments["who_status"][1:].equals(slipped.assignments["who_status"][1:])
    assert "left out as slips" in " ".join(tj.monitor(pl.concat([frame, slip])).notes)


def test_a_late_bunch_of_results_may_be_a_new_round_so_the_user_says():
    frame = programme(300)
    bunch = (
        frame.unique("patient_id", maintain_order=True)
        .head(12)
        .with_columns(collection_date=date(2025, 12, 1))
    )
    with refused("a few that lie together up to 2025-12-01"):
        tj.monitor(pl.concat([frame, bunch]))


def test_a_year_that_is_far_off_is_a_slip_in_a_small_file_too():
    dates = [date(2023, 1, 1) + timedelta(20 * at) for at in range(20)]
    rows = {"id": list("abcd" * 5 + "a"), "date": [*dates, date(2029, 5, 1)], "vl": "TND"}
    assert tj.monitor(pl.DataFrame(rows)).assignments["last_result_date"].max() == dates[-1]


def test_a_study_that_winds_down_keeps_its_last_results():
    rng = np.random.default_rng(0)
    days = rng.integers(0, 700, (400, 1)) + rng.gamma(4, 45, (400, 6)).cumsum(axis=1).astype(int)
    rows = {"id": np.repeat(np.arange(400), 6), "date": np.datetime64("2015-01-01") + days.ravel()}
    frame = pl.DataFrame(rows).with_columns(vl=pl.lit("TND"))
    slip = frame.head(1).with_columns(date=date(2024, 5, 5))
    for rows in (frame, pl.concat([frame, slip])):
        assert tj.monitor(rows).assignments["last_result_date"].max() == frame["date"].max()


@pytest.mark.parametrize("way", ["option", "plan", "plan of another file"])
def test_patients_who_are_no_longer_in_care_count_nowhere(way):
    frame = programme(200)
    number = pl.col("patient_id").str.slice(4).cast(int)
    outcome = pl.when(number % 4 == 0).then(pl.lit("Died")).otherwise(pl.lit("In care"))
    frame = frame.with_columns(outcome=outcome)
    expected = tj.monitor(frame.filter(outcome="In care"), as_of=TODAY, by="site")
    files = [frame]
    if way == "plan of another file":
        files = [frame.drop("outcome"), frame.select("patient_id", "outcome").unique()]
    cohort = tj.read_cohort(*files, keep=["outcome"])
    if way != "option":
        cohort.plan.save("plan.toml")
        with Path("plan.toml").open("a") as plan:
            plan.write('[[tables.leave_out]]\ncolumn = "outcome"\nvalues = ["died"]\n')
        cohort = tj.read_cohort(*files, keep=["outcome"], plan="plan.toml")
    leave_out = ["outcome=died"] if way == "option" else []
    found = tj.monitor(cohort, as_of=TODAY, by="site", leave_out=leave_out)
    assert found.follow_up.equals(expected.follow_up)
    for name in ("indicators", "by_site", "trend"):
        assert found.tables[name].equals(expected.tables[name])
    dead = frame.filter(pl.col("collection_date") <= TODAY, outcome="Died")["patient_id"]
    left_out = found.excluded.filter(pl.col("reason").str.starts_with("left out"))
    assert set(left_out["patient"]) == set(dead)


def test_leaving_goes_by_the_latest_value_on_the_day():
    rows = {"id": list("aabb"), "day": [0, 200, 0, 200], "vl": "TND", "exit": [0.0, 1, 1, 0]}
    for day, stays in ((100, "a"), (300, "b")):
        result = tj.monitor(pl.DataFrame(rows), as_of=day, leave_out="exit=1")
        assert result.assignments["patient"].to_list() == [stays]
    after_the_last_test = pl.DataFrame({"id": "b", "day": [230], "vl": None, "exit": 1.0})
    everything = pl.concat(
        [
            pl.DataFrame(rows),
            after_the_last_test,
            after_the_last_test.with_columns(id=pl.lit("a"), exit=0.0),
        ],
        how="vertical_relaxed",
    )
    dated = everything.with_columns(
        date=pl.col("day").cast(pl.Int32).add(19_000).cast(pl.Date)
    ).drop("day")
    assert tj.monitor(dated, leave_out="exit=1").assignments["patient"].to_list() == ["a"]
    with refused("No patient has exit=7"):
        tj.monitor(pl.DataFrame(rows), leave_out="exit=7")
    with refused("--leave-out outcome=Died"):
        tj.monitor(pl.DataFrame(rows), leave_out="exit")


def test_results_that_cannot_be_used_are_counted_to_the_day():
    frame = frame_of({"a": ["TND", "Detected", None, "Failed", "Failed"]})
    assert "with no number: 2." in " ".join(tj.monitor(frame, as_of=600).notes)


def test_codes_infants_and_patients_who_were_never_tested():
    people = pl.DataFrame({"id": [f"p{at}" for at in range(120)]}).with_columns(
        site=pl.Series(["01", "001", "1.1"] * 40),
        age=pl.Series(["<1", *map(str, range(1, 60))] * 2),
    )
    labs = people.filter((pl.col("site") != "01") | (pl.int_range(120) < 30)).select(
        "id", date=TODAY, vl=pl.lit("TND")
    )
    result = tj.monitor(tj.read_cohort(labs, people), by=["site", "age"])
    assert result.tables["by_site"].select("level", "patients", "coverage").rows() == [
        ("001", 40, 1),
        ("01", 40, 0.25),
        ("1.1", 40, 1),
    ]
    assert result.tables["by_age"].row(0)[:2] == ("under 15", 30)
    assert result.follow_up.group_by("reason", "site").len().rows() == [
        ("no usable viral load", "01", 30)
    ]
    assert len(result.assignments) + len(result.excluded) == 120


@pytest.mark.parametrize(
    ("low", "high", "shown"),
    [("60", "9000", "9000"), ("25", ">750000", ">750000"), ("870", ">1000", ">1000")],
)
@pytest.mark.parametrize("later", ["09:10", "15:30"])
def test_a_lower_result_on_the_same_day_hides_no_high_one(low, high, shown, later):
    dates = ["2023-01-20 08:00", "2023-04-20 08:00", "2023-08-01 09:10", f"2023-08-01 {later}"]
    frame = pl.DataFrame({"id": "a", "date": dates, "vl": ["<40", "5000", high, low]})
    cohort = tj.read_cohort(frame, lower_limit=40)
    monitored = tj.monitor(cohort, as_of=TODAY)
    classified = tj.classify(cohort, as_of=TODAY)
    for result in (monitored, classified):
        row = result.assignments.row(0, named=True)
        assert (row["who_status"], row["last_result"]) == ("unsuppressed", shown)
    assert monitored.follow_up["reason"].to_list() == ["confirmed failure"]
    assert monitored.assignments["pattern"].equals(classified.assignments["pattern"])
    assert cohort.markers["vl"].values[-1] < 1_000
