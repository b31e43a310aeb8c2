"""The layouts that standards define, as data for the one reader."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from trajecta.cohort.plan import Analyte


@dataclass(frozen=True)
class Standard:
    """A table is of this standard if it has `id`, one of `times`, `result` and the first test."""

    name: str
    id: str
    times: tuple[str, ...]
    result: str
    tests: tuple[str, ...] = ()
    analyte: Analyte | None = None
    """What the result is, if no column of tests says."""
    qualifiers: Mapping[str, tuple[str, ...] | str] = field(default_factory=dict)
    """By the field of a source that names them."""
    codes: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    date_precision: str | None = None
    days: str | None = None
    """The study's day, for a table without dates."""


def _sdtm(domain: str, result: str, unit: str) -> Standard:
    return Standard(
        name=f"CDISC SDTM {domain}",
        id="USUBJID",
        times=(f"{domain}DTC",),
        result=domain + result,
        tests=(f"{domain}TESTCD", f"{domain}TEST"),
        qualifiers={"unit_columns": (domain + unit,)},
        days=f"{domain}DY",
    )


UNKNOWN_DATES = ["Y", "U", "<", ">"]
"""IeDEA's codes for a date that is known only to the year, not at all, or only as a bound."""
STANDARDS = [
    Standard(
        name="IeDEA tblLAB_RNA",
        id="PATIENT",
        times=("RNA_D",),
        result="RNA_V",
        analyte="hiv_rna",
        qualifiers={"lower_limit_column": "RNA_L", "upper_limit_column": "RNA_UL"},
        date_precision="RNA_D_A",
    ),
    Standard(
        name="IeDEA tblLAB_CD4",
        id="PATIENT",
        times=("CD4_D",),
        result="CD4_V",
        analyte="cd4",
        qualifiers={"unit_columns": ("CD4_U",)},
        codes={"CD4_U": {"1": "cells/µL", "2": "%"}},
        date_precision="CD4_D_A",
    ),
    Standard(
        name="OMOP MEASUREMENT",
        id="person_id",
        times=("measurement_datetime", "measurement_date"),
        result="value_as_number",
        tests=("measurement_concept_id", "measurement_source_value"),
        qualifiers={
            "flag_columns": ("operator_concept_id",),
            "text_columns": ("value_as_concept_id", "value_source_value"),
            "unit_columns": ("unit_concept_id", "unit_source_value"),
        },
        codes={
            "value_as_concept_id": {
                **dict.fromkeys(("9190", "9189", "45880296", "45878583"), "not detected"),
                **dict.fromkeys(("9191", "45877985", "45884084"), "detected"),
                "0": "",
                "*": "concept *",
            },
            "operator_concept_id": {
                **dict.fromkeys(("4171756", "4171754"), "<"),
                **dict.fromkeys(("4171755", "4172704"), ">"),
                **dict.fromkeys(("4172703", "0"), ""),
            },
            "unit_concept_id": {
                "8799": "copies/mL",
                "8873": "log copies/mL",
                "8784": "cells/µL",
                "8848": "thousand/µL",
                "8554": "%",
                "0": "",
                "*": "concept *",
            },
        },
    ),
    # --STRESN is empty for "<" results, so reading it would drop every suppressed one.
    *(_sdtm(domain, "STRESC", "STRESU") for domain in ("LB", "MB", "CP")),
    *(_sdtm(domain, "ORRES", "ORRESU") for domain in ("LB", "MB", "CP")),
]
