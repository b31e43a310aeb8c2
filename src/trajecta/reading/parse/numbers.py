"""Numbers as people write them. The whole column settles what "1,234" means."""

from typing import NamedTuple

import polars as pl

from trajecta.cohort.plan import DecimalMark
from trajecta.reading.sources.table import PADDING, as_text
from trajecta.runtime.arrays import Bools
from trajecta.runtime.errors import option

TOKEN = r"\d+(?:[.,' ]\d+)*(?:e[+-]?\d+)?|[.,]\d+"
_EXPONENT = r"(?:e[+-]?\d+)?"
_FORMS = {
    mark: rf"^[+-]?(?:\d+|[1-9]\d{{0,2}}(?:[{groups}' ]\d{{3}})+{indian}|){decimal}{_EXPONENT}$"
    for mark, groups, decimal, indian in [
        ("point", ",", r"(?:\.\d+)?", r"|[1-9]\d?(?:,\d\d)+,\d{3}"),
        ("comma", ".", r"(?:,\d+)?", ""),
    ]
}
_FEWEST_LOGARITHMS = 5
_SIGNS = {"≤": "<=", "≥": ">=", "\u2212": "-", "\u2013": "-", "\u2019": "'", "\u00d7": "x"}
_ONE_MARK_WITH_EXPONENT = r"^[+-]?\d+[.,]\d+e"


class AmbiguousCellError(Exception):
    """The cell at `index` reads two ways. The caller knows its file, column and row."""

    def __init__(self, index: int, message: str, **answer: str | None) -> None:
        super().__init__(message)
        self.index = index
        self.answer = answer


class Marks(NamedTuple):
    """The decimal mark by the user's word, by a plan's memory, and by the file's format."""

    stated: DecimalMark | None = None
    remembered: DecimalMark | None = None
    suggested: DecimalMark | None = None


def fold_text(cells: pl.Series) -> pl.Series:
    """Cells as lower-case text, with plain letters, signs and spaces; "" where blank."""
    text = as_text(cells).fill_null("")
    if (text.str.len_bytes() != text.str.len_chars()).any():
        # Normalising alone would turn 10⁵ into 105.
        text = text.str.replace_all("([⁰¹²³⁴⁵⁶⁷⁸⁹]+)", "^$1").str.normalize("NFKD")
        text = text.str.replace_all(r"[\p{M}\p{Cf}]", "").str.replace_many(_SIGNS)
    return (
        text.str.to_lowercase().str.replace_all(r"\s\s+|[^\S ]", " ").str.strip_chars(PADDING + "'")
    )


def parse_numbers(
    tokens: pl.Series, marks: Marks, kind: str = "other", measured: Bools | None = None
) -> pl.Series:
    """Each folded token's value, or null.

    `kind` is an analyte, or "logarithm". `measured` tells results from limits.
    """
    token = pl.col("token")
    as_point = token.str.replace_all("[,' ]", "")
    as_comma = token.str.replace_all("[.' ]", "").str.replace(",", ".", literal=True)
    mantissa = token.str.contains(_ONE_MARK_WITH_EXPONENT)
    cleaned = pl.when(mantissa).then(token.str.replace(",", ".", literal=True))
    both = tokens.to_frame("token").with_columns(
        cleaned.when(token.str.contains(_FORMS[mark]))
        .then(text)
        .cast(pl.Float64, strict=False)
        .alias(mark)
        for mark, text in (("point", as_point), ("comma", as_comma))
    )
    point, comma = both["point"], both["comma"]
    ambiguous = (point != comma).fill_null(False)
    mark: str | None = marks.stated
    if mark is None and ambiguous.any():
        mark = _settle(
            both,
            ambiguous,
            ~ambiguous if measured is None else ~ambiguous & pl.Series(measured),
            marks,
            kind,
        )
        if mark is None:
            first = ambiguous.arg_true()[0]
            raise AmbiguousCellError(
                first,
                f"{tokens[first]!r} could have a decimal mark or a thousands separator, and the "
                f"rest of the column does not say which. Give {option('decimal', 'point')} or "
                f"{option('decimal', 'comma')}.",
                decimal="point",
            )
    values = comma.fill_null(point) if mark == "comma" else point.fill_null(comma)
    return values.set(values.is_infinite().fill_null(False), None)


def _settle(
    both: pl.DataFrame, ambiguous: pl.Series, plain: pl.Series, known: Marks, kind: str
) -> str | None:
    """The column's decimal mark: by numbers that read one way only, or by what is plausible."""
    point, comma = pl.col("point"), pl.col("comma")
    shown = [
        mark
        for mark, own, other in (("point", point, comma), ("comma", comma, point))
        if both.select((own.is_not_null() & other.is_null()).any()).item()
    ]
    doubtful = both.filter(ambiguous)
    marks = {"comma" if "," in text else "point" for text in doubtful["token"]}
    if len(shown) == 1:
        return shown[0]
    if known.remembered or shown or len(marks) > 1:
        return known.remembered
    suggested = known.suggested
    as_decimal = marks.pop()
    as_thousands = "point" if as_decimal == "comma" else "comma"
    is_small = doubtful.select(pl.col(as_decimal).abs().max() < 10).item()
    beside_counts = both.filter(plain).select((point >= 10).any()).item()
    if kind == "logarithm" or (kind == "cd4" and not is_small):  # No CD4 count reaches 10,000.
        return as_decimal
    if kind in ("hiv_rna", "cd4") and beside_counts:
        return as_thousands
    if kind == "hiv_rna":  # Viral loads that are all like 4.362 are logarithms.
        likely = as_decimal if is_small and len(doubtful) >= _FEWEST_LOGARITHMS else as_thousands
        return likely if likely == suggested else None
    return suggested if suggested == as_decimal or beside_counts or not is_small else None
