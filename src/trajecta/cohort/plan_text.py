"""A plan as TOML that explains itself."""

from collections.abc import Iterator, Mapping
from typing import Any

import tomli_w

_OPENING = """\
# How Trajecta reads these files. Edit it, and give it to any command as --plan FILE.
# Options override it. What it leaves open, or a file adds, is detected as usual.
# A line that starts with # is a comment: remove the # to use an example."""

# For each part: its keys in order, each with what it means and, for some, an example.
_PLAN = {
    "format": ("", None),
    "sheet": ("The workbook's sheets.", None),
    "encoding": ("", None),
    "id_case": ('Ids that differ only in case are the "same" or "distinct".', None),
    "id_zeros": ('007 in one file and 7 in another are the "same" or "distinct".', None),
    "ignore": ("Columns, tests, specimens and spellings to pass over.", ["BK viral load"]),
}
_MARKER = {
    "analyte": ("hiv_rna, cd4, cd4_percent, ct or other.", None),
    "transform": ("The scale on which courses are compared: log10, sqrt or none.", None),
    "unit": ("What all results are converted to, and figures show.", None),
    "label": ("Its name in figures.", "My marker"),
    "optional": ("Files need not have it.", None),
    "lower_limit": ("Results at or under it are below the assay's limit.", 50),
    "upper_limit": ("Results at or over it are above the assay's limit.", 750_000),
    "not_detected": ('Whether "not detected" is low, high or missing.', None),
    "missing": ("Cells that mean no result.", [8888, "see note"]),
    "units": ("What a result in each other unit is multiplied by.", {"IU/mL": 0.6}),
    "spellings": ("Your own spellings, and the known ones that they stand for.", {"low": "<50"}),
}
_TABLE = {
    "layout": ("", None),
    "id": ("The columns that together name a patient.", None),
    "test_columns": ("The columns that name each row's test.", None),
    "time_unit": ("Of numeric times: days, weeks, months or years.", None),
    "date_order": ("dmy, mdy or ymd, unless the dates show another.", None),
    "decimal": ("point or comma, unless the numbers show the other.", None),
    "visits": ("The time of each label of a visit.", {"Screening": "-2 weeks"}),
    "codes": ('What the codes in a column stand for; "*" is any other code.', None),
    "seen": ("These were found when the plan was made. One that you remove below stays out.", None),
}
_SOURCE = {
    "marker": ("", None),
    "column": ("", None),
    "tests": ("The rows of these tests.", None),
    "time": ("The columns of its times; the first filled one counts.", None),
    "visit": ("Its time, since that is in the header.", None),
    "stored_as": ("The cells hold the value itself, or its log10, ln or sqrt.", None),
    "unit": ("The unit of cells that name none.", None),
    "unit_columns": ("", None),
    "flag_columns": ('Columns of "<" and ">".', None),
    "text_columns": ("The lab's own words, which beat the number.", None),
    "note_columns": ('Words such as "not detected", read only beside a blank.', None),
    "lower_limit_column": ("", None),
    "upper_limit_column": ("", None),
    "iedea_codes": (
        "Negative numbers are limits, and a blank beside a limit is undetectable.",
        None,
    ),
    "where_blank": ("Read only the rows where that column is blank.", None),
}
_RULE = {"column": ("", None), "values": ("", None), "reason": ("", None), "marker": ("", None)}
_RULE_EXAMPLE = """
# To leave rows out, and count them:
# [[tables.leave_out]]
# column = "site"
# values = ["Training"]"""


def as_toml(plan: Mapping[str, Any]) -> str:
    explained: set[tuple[int, str]] = set()

    def part(content: Mapping[str, Any], keys: Mapping[str, tuple[str, Any]]) -> Iterator[str]:
        """Each key is explained once, where it first stands."""
        for key, (meaning, example) in keys.items():
            is_new = (id(keys), key) not in explained
            if key not in content and (example is None or not is_new):
                continue
            if is_new and meaning:
                yield f"# {meaning}"
            explained.add((id(keys), key))
            yield _pair(key, content[key]) if key in content else f"# {_pair(key, example)}"

    lines = [_OPENING, *part(plan, _PLAN), "", "# Only these markers are read."]
    for name, marker in plan.get("markers", {}).items():
        lines += [tomli_w.dumps({"markers": {name: {}}}).strip(), *part(marker, _MARKER), ""]
    for table in plan.get("tables", []):
        lines += ["# One for each kind of file.", "[[tables]]", *part(table, _TABLE)]
        for source in table.get("results", []):
            lines += ["", "[[tables.results]]", *part(source, _SOURCE)]
        for rule in table.get("leave_out", []):
            lines += ["", "[[tables.leave_out]]", *part(rule, _RULE)]
        lines += [""] if "leave_out" in table else [_RULE_EXAMPLE, ""]
    return "\n".join(lines)


def _pair(key: str, value: Any) -> str:
    name = tomli_w.dumps({key: 0}).removesuffix(" = 0\n")
    return f"{name} = {_inline(value)}"


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(_pair(*pair) for pair in value.items()) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(_inline, value)) + "]"
    return tomli_w.dumps({"x": value}).removeprefix("x = ").removesuffix("\n")
