"""The summary for a practitioner, in about ten plain lines. `details()` has all the rest."""

import re
from typing import TYPE_CHECKING

from wdes_research.errors import listing
from wdes_research.leakage.advice import WHY
from wdes_research.leakage.leaks import LEAKS
from wdes_research.results import wording
from wdes_research.results.scorecard import Scorecard
from wdes_research.results.table import format_number

if TYPE_CHECKING:
    from wdes_research.results.result import Result

MORE = "Every metric and note is in --verbose, --report and, in Python, details()."
SUSPECTED = "Groups that were not declared may leak: see the warning."
MOST_SHORT = 2  # classes that are named for not reaching every part
NOTES_WIDTH = 190  # letters; about two lines


def leakage_line(leakage: str, warnings: list[str]) -> str:
    """The verdict. A suspicion of groups comes before any word that nothing was found."""
    is_suspected = any(WHY in warning for warning in warnings) and not leakage.startswith(LEAKS)
    return f"{SUSPECTED} {leakage}" if is_suspected else leakage


def _without_brackets(note: str) -> str:
    while (shorter := re.sub(r" \([^()]*\)", "", note)) != note:
        note = shorter
    return note


def reading_lines(card: Scorecard) -> list[str]:
    """What was read, its classes, and what the reader decided."""
    kind, *decided = [_without_brackets(note) for note in card.notes] or [""]
    read = f"Read {card.dataset}: {wording.counted(card.images, 'image')}"
    if card.groups and card.groups < 0.9 * card.images:  # a few sets of copies have their own line
        read += f" in {wording.counted(card.groups, 'group')}"
    read += f", {card.pinned:,} of them pinned" if card.pinned else ""
    lines = [f"{read} ({kind})." if kind else f"{read}."]
    named = f"{wording.counted(len(card.classes), 'class')}: {listing(card.classes, 8)}."
    lines += wording.labels_lines(card) or [named]
    shown: list[str] = []
    for note in decided:
        if len("; ".join([*shown, note])) <= NOTES_WIDTH:
            shown.append(note)
    if hidden := len(decided) - len(shown):
        shown.append(f"{wording.counted(hidden, 'long note')} in the details")
    return lines + ([f"Note: {'; '.join(shown)}."] if shown else [])


def balance_lines(card: Scorecard) -> list[str]:
    """How balanced the split is, against chance."""
    lines = [wording.balance_line(card)]
    ours = card.metrics["share_error"]
    typical = card.random["share_error"]
    if ours is not None and typical is not None:
        lines.append(
            f"A class's share of a part is off by {ours:.1%} on average, against {typical:.1%} "
            "in a random split."
        )
    for name, values in card.covariates.items():
        distance, chance = (format_number(values[key]) for key in ("distance", "random"))
        lines.append(f"The imbalance of {name} is {distance}, against {chance} in a random split.")
    return lines


def fitness_lines(result: "Result", but: str | None = None) -> list[str]:
    """The value of each objective that was minimised, except for the one that `but` names."""
    lines = []
    for m, (name, value) in enumerate(zip(result.objectives, result.values, strict=True)):
        if name != but:
            chance = format_number(result.references["random"][m])
            lines.append(
                f"The fitness {name} is {format_number(value)}, against {chance} in a random split."
            )
    return lines


def result_lines(result: "Result") -> list[str]:
    """The summary of a split that was made."""
    card = result.scorecard
    return [
        leakage_line(result.leakage, result.warnings),
        *reading_lines(card),
        wording.sizes_line(card),
        *wording.coverage_lines(card, MOST_SHORT),
        *balance_lines(card),
        *fitness_lines(result, but="balanced"),  # the lines on balance speak for the default
        *result.remarks,
        MORE,
    ]
