"""Small inputs, written briefly."""

import hashlib
import html
import json
import re
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner

import trajecta as tj
from trajecta.cli import main
from trajecta.cli.wording import in_flags

ROOT = Path(__file__).parent.parent
QUICK = "--no-report --resamples 0"


def frame_of(courses, marker="vl", step=180):
    """A row per visit, from a dict of each patient's results."""
    rows = [
        (str(patient), step * visit, None if result is None else str(result))
        for patient, results in courses.items()
        for visit, result in enumerate(results)
    ]
    return pl.DataFrame(rows, {"id": pl.String, "day": pl.Int64, marker: pl.String}, orient="row")


def viral_loads(courses, **options):
    return tj.read_cohort(frame_of(courses), **options)


def linear(courses, **options):
    return tj.read_cohort(frame_of(courses, "x"), markers={"x": "linear"}, **options)


def written(text, name="labs.csv", encoding="utf-8"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode(encoding))
    return name


def read(text, **options):
    return tj.read_cohort(written(text), **options)


def results(cohort, *columns):
    frame = cohort.to_frame().with_columns(pl.col("time", "value").round(6))
    return frame.select(columns or pl.all()).rows()


def labels(result, column="cluster"):
    return dict(result.assignments.select("patient", column).rows())


def values_of(cohort, marker="vl"):
    """A marker's results in order: a number, or how it is censored and at what."""
    signs = {"not detected": "ND", "above a limit": ">", "measured": ""}
    rows = cohort.to_frame().filter(marker=marker).select("status", pl.col("value").round(3)).rows()
    return [
        value if status == "measured" else signs.get(status, "<") + (f"{value:g}" if value else "")
        for status, value in rows
    ]


def asked(text, **options):
    """The error of a file that raises questions."""
    with pytest.raises(tj.TrajectaError) as caught:
        read(text, **options)
    return caught.value


@contextmanager
def refused(message):
    """Expect an error that says this: in the command's words if it has a flag, else in Python's."""
    with pytest.raises(tj.TrajectaError) as caught:
        yield caught
    error = caught.value
    assert not re.search(r"(?<![\w-])--[a-z]", str(error))
    assert message in (in_flags(error.template) if "--" in message else str(error))


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def done(command, *more):
    """Run a command that must succeed, and give what it printed."""
    outcome = run(*command.split(), *more)
    assert outcome.exit_code == 0, outcome.stderr
    return outcome.stdout


def stopped(command):
    """Run a command that must be refused, and give its message."""
    outcome = run(*command.split())
    assert outcome.exit_code == 2, outcome.stdout
    return outcome.stderr


def simulated(patients=200, seed=0, name="labs.csv"):
    export = tj.simulate_cohort(patients, seed)
    export.write_csv(name)
    return export


def assigned(folder, *columns):
    frame = pl.read_csv(f"{folder}/assignments.csv", schema_overrides={"patient": pl.String})
    return frame.select(columns or pl.all())


def table_in(folder, name):
    return pl.read_csv(f"{folder}/tables/{name}.csv")


def summary_in(folder):
    return json.loads(Path(folder, "summary.json").read_bytes())


def page_in(folder):
    """The report's text, without its images."""
    page = Path(folder, "report.html").read_text(encoding="utf-8")
    return html.unescape(re.sub(r"data:image[^\"]*", "", page))


def resealed(name, change):
    """A stored model of the first format, changed, with its checksum made right."""
    document = json.loads((ROOT / "tests" / "models_v1" / name).read_bytes())
    change(document["model"])
    checksum = hashlib.sha256(json.dumps(document["model"], sort_keys=True).encode()).hexdigest()
    return json.dumps(document | {"sha256": checksum})


def snapshot(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}
