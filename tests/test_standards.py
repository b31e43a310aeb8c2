"""IeDEA, OMOP and SDTM, as their own documents define them."""

import pytest
from helpers import asked, read, values_of


def dated(header, *lines):
    """Each line gets a patient and a later date."""
    return "\n".join([header, *(f"1,{2001 + at}-01-15,{line}" for at, line in enumerate(lines))])


def test_iedea_limits_censor_their_own_row():
    cells = [
        "750001,400,750000",
        "399,400,",
        "400,400,",
        "-1,400,",
        "-400,400,",
        ",400,",
        "399,40,",
        ",,",
    ]
    cohort = read(dated("PATIENT,RNA_D,RNA_V,RNA_L,RNA_UL", *cells))
    assert values_of(cohort) == [">750000", *["ND400"] * 5, 399]


def test_iedea_dates_that_are_not_known():
    text = dated("PATIENT,RNA_D,RNA_D_A,RNA_V", "D,900", "M,800", "Y,700", "U,600", "<,500")
    cohort = read(text + "\n1,1911-11-11,,400")
    assert (values_of(cohort), cohort.account.left_out) == ([900, 800], {"no time": 4})


def test_iedea_tables_merged():
    text = dated("PATIENT,RNA_D,RNA_V,CD4_D,CD4_V", "900,2001-02-15,-20", "-1,2002-02-15,450")
    cohort = read(text)
    assert (values_of(cohort), values_of(cohort, "cd4")) == ([900, "ND"], ["<20", 450])


OMOP = (
    "person_id,measurement_date,measurement_concept_id,value_as_number,value_as_concept_id,"
    "unit_concept_id,value_source_value"
)


def test_omop_concepts_units_and_words():
    cohort = read(
        dated(
            OMOP,
            "3010747.0,85000,0,8799,",
            "3038207,4,,8873,",
            "3026532,3,,,",
            "3010747,,45880296,,",
            "3010747,0,0,,QNS",
            "3010747,0,45877985,,",
            "3028167,0.48,,8848,",
            "3028167,27,,8554,",
            "3000963,13,,8713,",
        )
    )
    assert (values_of(cohort), values_of(cohort, "cd4")) == ([85_000, 10_000, 1_000, "ND"], [480])
    assert cohort.account.left_out == {"another test": 2, "missing result": 2}


@pytest.mark.parametrize(
    ("cells", "quoted"), [(",,,___", "'___'"), (",4126681,,", "'concept 4126681'")]
)
def test_omop_quotes_what_it_does_not_understand(cells, quoted):
    assert quoted in str(asked(dated(OMOP, "3010747,900,,,", f"3010747,{cells}")))


@pytest.mark.parametrize("domain", ["LB", "MB", "CP"])
def test_sdtm_domains(domain):
    header = "USUBJID,--DTC,--TESTCD,--STRESC,--STRESU,--SPEC".replace("--", domain)
    text = dated(
        header,
        "HIV1RNA,<40,copies/mL,PLASMA",
        "HIV1RNA,4,log10 copies/mL,PLASMA",
        "HIV1RNA,77,copies/mL,CEREBROSPINAL FLUID",
        "TLYH,0.45,10^9/L,BLOOD",
        "CD4LY,22,%,BLOOD",
    )
    cohort = read(text + "\n1,2009-05,HIV1RNA,900,,PLASMA\n1,2009---07,HBSAG,NEGATIVE,,SERUM")
    assert (values_of(cohort), values_of(cohort, "cd4")) == (["<40", 10_000, 900], [450])
    assert cohort.account.left_out == {"another test": 2, "another specimen": 1}
