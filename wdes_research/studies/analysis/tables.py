"""A study's tables as they are shown: with short labels, and formulas where they were asked for."""

import re
from typing import Any, TypeVar

import pandas as pd

from wdes_research.results.table import LATEX, Table, written
from wdes_research.studies.analysis.labels import Labels

# Widths in ems. They err on the low side, since they tell how wide a table is at least.
DIGIT_WIDTH = 0.5
LETTER_WIDTH = 0.44
NARROW_WIDTH = 0.27
COLUMN_GAP = 1.0
WIDE_LETTER = re.compile(r"(?![fijlrstIJ])[A-Za-z]")
# Formulas, commands and braces, whose width is not that of their source text.
MARKUP = re.compile(r"\$[^$]*\$|\\[a-zA-Z]+|\\,|[{}]")
# A cell that is a negative number, or one with an exponent.
NUMBER = re.compile(r"(?<=& )(-?)([\d.,]+)(?:e-0?(\d+))?(?= (?:&|\\\\))")


def _typeset(number: re.Match[str]) -> str:
    minus, digits, exponent = number.groups()
    sign = "$-$" if minus else ""
    power = rf"$\cdot 10^{{-{exponent}}}$" if exponent else ""
    return sign + digits + power


def _least_width(cell: str) -> float:
    """How many ems a cell of LaTeX takes at least."""
    text = MARKUP.sub("", cell.replace(r"$\pm$", "00"))
    digits = sum(map(str.isdigit, text))
    letters = len(WIDE_LETTER.findall(text))
    others = len(text) - digits - letters
    return digits * DIGIT_WIDTH + letters * LETTER_WIDTH + others * NARROW_WIDTH


class StudyTable(Table):
    """The column `config` holds whole labels. They are shown without what all rows share."""

    @property
    def _constructor(self) -> type["StudyTable"]:
        return type(self)

    def _with_short_labels(self) -> Table:
        table = Table(self.copy())
        table.attrs = self.attrs
        if "config" in list(table.columns):
            short = self.attrs.get("short", {})
            table["config"] = [short.get(label, label) for label in table["config"]]
        return table

    def __repr__(self) -> str:
        return repr(self._with_short_labels())

    def _repr_html_(self) -> Any:
        return self._with_short_labels()._repr_html_()

    def _as_text(
        self, escape: Any, index: bool | None, form: str
    ) -> tuple[pd.DataFrame, list[bool]]:
        short = self.attrs.get("short", {})
        formulas = () if form == "html" else self.attrs.get("formulas", ())

        def shown(text: str) -> str:
            text = escape(short.get(text, text))
            for formula in formulas:
                text = text.replace(escape(formula), formula)
            return text

        return super()._as_text(shown, index, form)

    def to_latex(self, buf: Any = None, *, index: bool | None = None, **options: Any) -> Any:
        """A booktabs table. Other options are those of pandas."""
        text = NUMBER.sub(_typeset, super().to_latex(index=index, **options))
        text = re.sub(r"(?<=& )inf(?= [&\\])", r"$\\infty$", text)
        for formula in self.attrs.get("formulas", ()):  # those in the note are still escaped
            text = text.replace(formula.translate(str.maketrans(LATEX)), formula)
        # A note that is wider than the table would push the last column away from the others.
        cells, _ = self._as_text(str, index, "latex")
        widths = [max(map(_least_width, [str(name), *column])) for name, column in cells.items()]
        ems = int(sum(widths) + COLUMN_GAP * (len(widths) - 1))
        return written(text.replace(r"p{0.8\linewidth}", f"p{{{ems}em}}"), buf)


T = TypeVar("T", bound=StudyTable)


def labelled(table: T, labels: Labels, note: str = "") -> T:
    """A table that knows its study's labels. The note is shown under it, in every form."""
    table.attrs |= {"short": labels.short, "formulas": labels.formulas}
    if note:
        table.attrs["note"] = labels.shorten(note)
    return table
