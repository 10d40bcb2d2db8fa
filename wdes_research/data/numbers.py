"""Numbers as people spell them: with marks between thousands, and a point or a comma."""

import pandas as pd

from wdes_research._utils.arrays import Array

SPACED_THOUSANDS = r"(?<=\d)['\s](?=\d{3}(?!\d))"
WITH_POINT = r"[-+]?(\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?"
WITH_COMMA = r"[-+]?(\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?"


def read_numbers(cells: list[str]) -> Array:
    """Cells as floats, NaN where a cell is no number.

    The decimal mark is a point, unless only a comma fits every cell that is not blank.
    """
    text = pd.Series(cells, dtype=object).str.normalize("NFKC").str.replace("\u2212", "-")
    text = text.str.replace(SPACED_THOUSANDS, "", regex=True)
    fits_point = text.str.fullmatch(WITH_POINT)
    fits_comma = text.str.fullmatch(WITH_COMMA)
    filled = text != ""
    if fits_comma[filled].all() and not fits_point[filled].all():
        text = text.str.replace(".", "").str.replace(",", ".")
    else:
        text = text.mask(fits_point, text.str.replace(",", ""))
    return pd.to_numeric(text, errors="coerce").to_numpy(dtype=float, na_value=float("nan"))


def unclear_points(cells: pd.Series) -> pd.Series:
    """Cells like `12.000`, which is twelve thousand in much of the world.

    There are none if another cell shows that the point marks decimals.
    """
    fits_both = cells.str.fullmatch(WITH_POINT) & cells.str.fullmatch(WITH_COMMA)
    has_point = cells.str.contains(".", regex=False)
    point_is_decimal = cells.str.fullmatch(r"(0|\d{4,})\.\d+").any()
    return cells[fits_both & has_point & (not point_is_decimal)]
