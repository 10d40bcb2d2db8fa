"""Text in figures: kept as text, typeset where a formula was asked for, and wrapped to fit."""

import re
from collections.abc import Iterable

import matplotlib as mpl
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

LEGIBLE = 7  # points
HINTING = 1.05  # on a screen, letters come out up to this much wider than their outlines
FORMULA = r"(?<!\\)\$[^$]+\$"
# A line may end after a space; and within a word that is too long, after some signs.
WORDS = re.compile(rf"(?:{FORMULA}|\S)+\s*|\s+")
SYLLABLES = re.compile(rf"(?:{FORMULA}|[^=/(_.,])*(?:[=/(_.,]\s*|$)")
LETTERS = re.compile(rf"{FORMULA}|\\\$|.")


def text(value: object) -> str:
    """A value as text that Matplotlib shows as it is.

    Matplotlib would read `$` as the start of a formula, and hide a label that starts with `_`.
    """
    label = str(value)
    return (" " if label.startswith("_") else "") + label.replace("$", r"\$")


def typeset(words: str, formulas: Iterable[str]) -> str:
    """Undo `text` for the formulas that `Study.rename` was given."""
    for formula in formulas:
        words = words.replace(text(formula), formula)
    return words


def small() -> float:
    """The size of legends and notes, in points."""
    size = mpl.rcParams["font.size"]
    return float(min(size, max(LEGIBLE, 0.83 * size)))


def inches(words: str, font: FontProperties) -> float:
    """The width of the longest line."""
    widths = [0.0]
    for line in filter(None, words.split("\n")):
        is_math = bool(re.search(FORMULA, line))
        line = line if is_math else line.replace(r"\$", "$")
        widths.append(text_to_path.get_text_width_height_descent(line, font, is_math)[0])
    return HINTING * max(widths) / 72


def wrapped(words: str, font: FontProperties, width: float) -> str:
    """On as many lines as it takes to fit a width in inches."""

    def fits(line: str) -> bool:
        return inches(line.rstrip(), font) <= width

    lines = []
    for paragraph in words.split("\n"):
        pieces = [paragraph]
        for pattern in (WORDS, SYLLABLES, LETTERS):
            smaller: list[str] = []
            for piece in pieces:
                smaller += [piece] if fits(piece) else pattern.findall(piece)
            pieces = smaller
        lines.append("")
        for piece in pieces:
            if lines[-1].strip() and not fits(lines[-1] + piece):
                lines.append("")
            lines[-1] += piece
    return "\n".join(line.rstrip() for line in lines)


def wrap(label: Text, width: float) -> None:
    """Wrap a text of a figure."""
    label.set_text(wrapped(label.get_text(), label.get_fontproperties(), width))
