"""A DataFrame that exports to LaTeX and Markdown with its text escaped and its numbers rounded."""

import html
import re
from typing import Any

import pandas as pd

from wdes_research._utils.files import write_text

LATEX = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    **{char: f"{{{char}}}" for char in "[*"},  # after a row's \\ they would be its argument
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "\n": " ",
}


def format_number(value: float | None) -> str:
    """A number with three significant digits, or all of its whole part."""
    if value is None or pd.isna(value):
        return "undefined"
    return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"


def _cell(value: float) -> str:
    return "" if pd.isna(value) else format_number(value)


def _markdown(text: str) -> str:
    # An underscore inside a word means nothing in Markdown, and reads better bare.
    return re.sub(r"[\\`*|<>\[\]$&~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text.replace("\n", " "))


def written(text: str, buf: Any) -> Any:
    """Write the text to `buf`, a file or a path. Without one, return it, as pandas does."""
    if buf is None:
        return text
    return buf.write(text) if hasattr(buf, "write") else write_text(buf, text)


class Table(pd.DataFrame):
    """A DataFrame with rounded, escaped `to_latex` and `to_markdown`.

    `attrs["note"]` is shown under it, in every form.
    """

    @property
    def _constructor(self) -> type["Table"]:
        return Table

    def _repr_html_(self) -> Any:
        # Labels are shown whole, since configurations often differ only at their ends.
        # Numbers keep three significant digits, so that a small p-value does not read as 0.0000.
        with pd.option_context("display.max_colwidth", None, "display.float_format", _cell):
            page = super()._repr_html_()
        note = f"<p>{html.escape(self.attrs['note'])}</p>" if "note" in self.attrs else ""
        return page and f'<div class="tex2jax_ignore mathjax_ignore">{page}{note}</div>'

    def __repr__(self) -> str:
        # pandas would hide the middle columns of a wide table, and those often hold the answer.
        with pd.option_context("display.max_columns", 20):
            return super().__repr__() + self._footer(str)

    def _footer(self, escape: Any) -> str:
        return f"\n\n{escape(self.attrs['note'])}" if "note" in self.attrs else ""

    def _as_text(
        self, escape: Any, index: bool | None, form: str
    ) -> tuple[pd.DataFrame, list[bool]]:
        """The table with every cell as escaped text, and whether each column held numbers."""
        frame = pd.DataFrame(self)
        if index is None:
            index = any(name is not None for name in frame.index.names)
        if index:
            frame = frame.reset_index(allow_duplicates=True)

        def cell(value: Any) -> str:
            if hasattr(value, "render"):
                return str(value.render(form))
            if isinstance(value, float):
                return _cell(value)
            return "" if value is None else escape(str(value))

        numeric = [pd.api.types.is_numeric_dtype(kind) for kind in frame.dtypes]
        texts = frame.astype(object).map(cell)
        return texts.rename(columns=lambda name: escape(str(name))), numeric

    def to_latex(self, buf: Any = None, *, index: bool | None = None, **options: Any) -> Any:
        """A booktabs table. Other options are those of pandas."""
        frame, numeric = self._as_text(
            lambda text: text.translate(str.maketrans(LATEX)), index, "latex"
        )
        layout = "".join("r" if right else "l" for right in numeric)
        options = {"column_format": layout, **options, "escape": False}
        text = frame.to_latex(index=False, **options)
        if "note" in self.attrs:
            note = self.attrs["note"].translate(str.maketrans({**LATEX, "±": r"$\pm$"}))
            span = rf"\multicolumn{{{frame.shape[1]}}}{{p{{0.8\linewidth}}}}"
            row = rf"{span}{{\footnotesize {note}}} \\"
            text = text.replace("\\bottomrule\n", f"\\bottomrule\n{row}\n")
        return written(text, buf)

    def to_markdown(self, buf: Any = None, *, index: bool | None = None, **options: Any) -> Any:
        """A pipe table. Other options are those of pandas."""
        frame, numeric = self._as_text(_markdown, index, "markdown")
        layout = ["right" if right else "left" for right in numeric] if len(frame) else None
        options = {"disable_numparse": True, "colalign": layout, **options}
        return written(frame.to_markdown(index=False, **options) + self._footer(_markdown), buf)
