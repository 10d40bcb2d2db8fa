"""The cells of a split table, as a spreadsheet may have left them."""

import csv
import re

from wdes_research.data.numbers import read_numbers
from wdes_research.data.spellings import alike
from wdes_research.errors import WdesError, listing


def part_names(cells: list[str], source: object) -> dict[str, str]:
    """The part that each spelling means. A spreadsheet writes fold 3 as 3.0."""
    if similar := alike(cells, ignored=r"\.+$"):
        raise WdesError(f"{source} spells one part in several ways ({listing(similar)}). Use one.")
    return {
        cell: str(int(number)) if number.is_integer() and re.search("[.,]0+$", cell) else cell
        for cell, number in zip(cells, read_numbers(cells).tolist(), strict=True)
    }


def would_be_misread(parts: list[str]) -> bool:
    """Whether the lenient reading of a table would change or refuse these names of parts."""
    return bool(alike(parts, ignored=r"\.+$")) or list(part_names(parts, "").values()) != parts


def names_in(cell: str) -> list[str]:
    """The parts that a cell of the buffer column lists."""
    try:
        return [name for name in next(csv.reader([cell], delimiter=";"), []) if name]
    except csv.Error:
        return [cell]
