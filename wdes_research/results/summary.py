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
MOST_SHORT = 2  # the classes that are named for not reaching every part
NOTES_WIDTH = 190  # in characters, which is about two lines
FEWEST_GROUPS = 20  # that a score needs for an interval


def leakage_line(leakage: str, warnings: list[str]) -> str:
    """The verdict on leakage. If undeclared groups are suspected, it says that first."""
    is_suspected = any(WHY in warning for warning in warnings) and not leakage.startswith(LEAKS)
    return f"{SUSPECTED} {leakage}" if is_suspected else leakage


def _without_brackets(note: str) -> str:
    while (shorter := re.sub(r" \([^()]*\)", "", note)) != note:
        note = shorter
    return note


def _notes_lines(notes: list[str]) -> list[str]:
    """One line with as many notes as fit, and the number of the others."""
    shown: list[str] = []
    for note in notes:
        if len("; ".join([*shown, note])) <= NOTES_WIDTH:
            shown.append(note)
    if hidden := len(notes) - len(shown):
        shown.append(f"{wording.counted(hidden, 'long note')} in the details")
    return [f"Note: {'; '.join(shown)}."] if shown else []


def reading_lines(card: Scorecard) -> list[str]:
    """What was read, its classes, and what the reader decided."""
    notes = [_without_brackets(note) for note in card.notes]
    kind = notes[0] if notes else ""  # the first note names the format
    read = f"Read {card.dataset}: {wording.counted(card.images, 'image')}"
    # Where nearly every image is its own group, the groups are copies, which have their own line.
    if card.groups and card.groups < 0.9 * card.images:
        read += f" in {wording.counted(card.groups, 'group')}"
    lines = [f"{read} ({kind})." if kind else f"{read}."]
    named = f"{wording.counted(len(card.classes), 'class')}: {listing(card.classes, 8)}."
    lines += wording.labels_lines(card) or [named]
    return lines + _notes_lines(notes[1:])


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
        distance = format_number(values["distance"])
        chance = format_number(values["random"])
        lines.append(f"The imbalance of {name} is {distance}, against {chance} in a random split.")
    return lines


def fitness_lines(result: "Result", skip: str | None = None) -> list[str]:
    """The value of each objective that was minimised, except for the one named `skip`."""
    lines = []
    for place, (name, value) in enumerate(zip(result.objectives, result.values, strict=True)):
        if name != skip:
            chance = format_number(result.references["random"][place])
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
        *wording.pins_lines(card, result.settings),
        wording.sizes_line(card),
        *wording.coverage_lines(card, MOST_SHORT),
        *balance_lines(card),
        *fitness_lines(result, skip="balanced"),  # the lines on balance cover the default fitness
        *result.remarks,
        MORE,
    ]


def interval_advice(result: "Result") -> str | None:
    """A line for a split whose held-out groups are too few for a score's interval.

    It is worth knowing before any model is trained, since the remedy is another split.
    """
    groups = result.partition.groups
    if groups is None:
        return None
    count = len({name for _, held in result.splits() for name in groups[held]})
    if count >= FEWEST_GROUPS:
        return None
    if result.settings.get("stretch"):
        remedy = "use a shorter --stretch"
    elif len(set(groups)) >= FEWEST_GROUPS:
        remedy = "use --folds without --test, which scores every group"
    elif result.settings.get("block"):
        remedy = "use a smaller --block"
    else:
        remedy = "add more groups, not more images of each"
    return (
        f"wdes score will give no interval: it needs {FEWEST_GROUPS} held-out groups, and this "
        f"split has {count}. To get one, {remedy}."
    )
