"""report.html: one self-contained page, from the answer down to the evidence."""

import base64
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import jinja2
import polars as pl

from trajecta.analysis.tables import Table
from trajecta.cohort.days import DAYS_PER
from trajecta.report import prose
from trajecta.report.colours import group_colours
from trajecta.report.display import grids, number
from trajecta.report.publication import Publication

_TITLES = {
    "patterns": "Viral-load patterns",
    "cluster": "Shape clusters",
    "classify": "Classification of new patients",
}
# Each section lists its figures (by the start of their names) and its tables, in order.
_SECTIONS = {
    "The groups' courses": [
        "figure trajectories",
        "table profiles",
        "figure dendrogram",
        "table confidence",
    ],
    "Who is in each group": [
        "table characteristics",
        "table last_result",
        "table clinical_status",
        "table truth",
    ],
    "Time to event": ["figure survival", "table events"],
    "How far to trust them": [
        "figure stability",
        "table clusters",
        "figure choice_of_k",
        "table choice_of_k",
        "table markers",
    ],
    "What defines the patterns": [
        "figure successive_results",
        "figure feature_heat_map",
        "figure feature_pairs",
        "figure rules",
        "table rules",
        "table centres",
        "figure classifier_comparison",
    ],
    "How patients move": ["figure transitions", "table transitions", "figure states_over_time"],
    "Earlier definitions": ["figure earlier_definitions"],
    "Each marker alone": [
        "figure marker",
        "table marker_clusters",
        "figure cross_tables",
        "table agreement",
    ],
    "How the files were read": ["table files", "table limits", "table reading", "table exclusions"],
}
_MOST_EMBEDDED_BYTES = 3_300_000  # Base64 adds a third, and the page must stay under 5 MB.
_MOST_ROWS, _MOST_LIMITS = 150, 10


def write_report(publication: Publication, folder: Path) -> None:
    from trajecta.report.figures.catalogue import save_figures

    figures = save_figures(publication, folder / "figures")
    tables = dict(publication.all_tables, files=_files(publication))
    if not publication.min_cell:  # A limit may be that of one patient's diluted sample.
        tables["limits"] = _limits(publication)
    if "rules" in tables:  # The page has them in words; the CSV has their bounds too.
        worded = tables["rules"].frame.select("pattern", "rule", "patients", "support", "precision")
        tables["rules"] = replace(tables["rules"], frame=worded)
        if publication.min_cell:
            tables["rules"] = replace(tables["rules"], count=None, note="")
    follow_up = publication.quality.get("median_follow_up_days", DAYS_PER["years"])
    lead = (
        [tables.pop("last_result")]
        if follow_up < DAYS_PER["years"] and "last_result" in tables
        else []
    )
    methods = prose.methods(publication)
    page = _template("report.html").render(
        **_overview(publication),
        lead=lead,
        sections=_sections(tables, figures, folder),
        remarks={
            "How far to trust them": prose.evidence(publication),
            "Who is in each group": [prose.against_truth(publication)],
            "Time to event": [prose.log_rank(publication)],
        },
        methods=methods,
        references=[text for author, text in prose.REFERENCES.items() if author in methods],
    )
    (folder / "report.html").write_text(page, encoding="utf-8")


def notebook_html(publication: Publication) -> str:
    return _template("overview.html").render(**_overview(publication))


def _overview(publication: Publication) -> dict[str, Any]:
    analysis = publication.analysis
    return {
        "title": _TITLES[analysis.kind],
        "headline": publication.headline,
        "prefix": analysis.grouping.prefix,
        "findings": prose.findings(publication),
        "colours": group_colours(analysis.grouping.names),
        "notes": analysis.notes,
        "min_cell": publication.min_cell,
    }


def _sections(
    tables: Mapping[str, Table], figures: Mapping[str, str], folder: Path
) -> dict[str, list[Any]]:
    sections: dict[str, list[Any]] = {title: [] for title in _SECTIONS}
    room = _MOST_EMBEDDED_BYTES
    for title, items in _SECTIONS.items():
        for kind, wanted in map(str.split, items):
            if kind == "table" and wanted in tables and len(tables[wanted].frame):
                sections[title].append(tables[wanted])
            for name in (name for name in figures if kind == "figure" and name.startswith(wanted)):
                image = (folder / "figures" / f"{name}.png").read_bytes()
                room -= len(image)
                data = base64.b64encode(image).decode() if room > 0 else None
                sections[title].append({"name": name, "caption": figures[name], "data": data})
    return {title: items for title, items in sections.items() if items}


def _files(publication: Publication) -> Table:
    rows = [
        {
            "file": file.get("name"),
            "layout": file["layout"],
            "id": file["id_column"],
            "time": ", ".join(file["time_columns"][:3]) or "in the headers",
            "unit": file["time_unit"],
            "markers": "; ".join(f"{name}: {where}" for name, where in file["markers"].items()),
        }
        for file in publication.files
    ]
    return Table("Columns", pl.DataFrame(rows))


def _limits(publication: Publication) -> Table:
    account = publication.analysis.cohort.account
    rows = [
        {
            "marker": name,
            "kind": marker.kind,
            "lower_limits": "; ".join(map(number, marker.lower_limits[:_MOST_LIMITS])) or None,
            "upper_limits": "; ".join(map(number, marker.upper_limits[:_MOST_LIMITS])) or None,
            "median_results_per_patient": marker.results_per_patient["median"],
            **{
                count: getattr(marker, count) or None
                for count in ("conflicts", "at_unflagged_limit", "zeros_replaced")
            },
        }
        for name, marker in account.markers.items()
    ]
    totals = (
        f"{account.rows_read:,} rows read = {account.results_used:,} results used + "
        f"{account.rows_read - account.results_used:,} left out."
    )
    return Table("Markers as read", pl.DataFrame(rows), totals)


def _template(name: str) -> jinja2.Template:
    loader = jinja2.PackageLoader("trajecta.report")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    return environment.get_template(name, globals={"grids": grids, "most_rows": _MOST_ROWS})
