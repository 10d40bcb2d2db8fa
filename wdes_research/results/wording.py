"""A scorecard in words that a newcomer understands."""

import html
import textwrap
from typing import Any

import pandas as pd

from wdes_research.data.dataset import OBJECTS_NOTE
from wdes_research.data.splits.rounds import Partition
from wdes_research.errors import listing
from wdes_research.fitness import FITNESS
from wdes_research.leakage.separation import BY_GROUP
from wdes_research.problem.profile import LABELS
from wdes_research.results.scorecard import Scorecard
from wdes_research.results.table import Table, format_number

MEANINGS = {
    "lwd": "class pixels per image, fold against dataset",
    "lwd_relative": "the same, with every class counting equally",
    "lwd_cumulative": "class shares, added up in class order",
    "pld": "each class's pixels against the rest",
    "share_error": "mean relative error of a class's share",
    "sd": "images off the asked size, per fold",
    "missing": "times a fold lacks a class it could have",
}


def unit(card: Scorecard | None) -> str:
    """What was counted: "pixel" or "object"."""
    return "object" if card and OBJECTS_NOTE in card.notes else "pixel"


def metric_label(name: str, card: Scorecard | None = None) -> str:
    """What a metric or a fitness is called in tables and plots."""
    if name in LABELS:
        return LABELS[name].replace("pixel", unit(card))
    known = FITNESS.all().get(name)
    return str(known.traits.metric or name) if known else name


def counted(number: int, noun: str) -> str:
    """`1 image`, `2 images`."""
    if number == 1:
        return f"1 {noun}"
    ending = "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{ending}"


def look_alike_set(names: list[str], most: int) -> str:
    """The members of a set of look-alikes, as one item of a list."""
    return " ~ ".join([*names[:most], "..."] if len(names) > most else names)


def labels_lines(card: Scorecard) -> list[str]:
    """List the labels if they are bare numbers, since one of them may be meant as void."""
    if not all(name.isdecimal() for name in card.classes):
        return []
    if len(card.classes) > 12:
        numbers = sorted(map(int, card.classes))
        if numbers[-1] - numbers[0] == len(numbers) - 1:
            span = f"{numbers[0]} to {numbers[-1]}"
            return [f"The labels are {span}. If one of these is void, pass it to --ignore."]
    names = card.classes
    if len(names) > 24:
        names = [*names[:3], "...", *names[-3:]]
    return [f"The labels are {', '.join(names)}. If one of these is void, pass it to --ignore."]


def dataset_line(card: Scorecard) -> str:
    """What was read."""
    facts = [counted(card.images, "image"), counted(len(card.classes), "class")]
    if card.groups:
        facts.append(counted(card.groups, "group"))
    notes = f" ({'; '.join(card.notes)})" if card.notes else ""
    return f"{card.dataset}: {', '.join(facts)}{notes}."


def pins_lines(card: Scorecard, settings: dict[str, Any]) -> list[str]:
    """How many images the pins placed, and how many were left to the search."""
    # Where each group is a fold, every image is fixed although the user has pinned none.
    if not card.pinned or settings.get("folds") == BY_GROUP:
        return []
    free = card.images - card.pinned
    if not free:
        return [f"The pins fix the part of all {card.images:,} images, so none was left to place."]
    fixed = counted(card.pinned, "image")
    if card.groups:  # a pinned image pins its group, so the count may exceed the pinned file's
        fixed += ", counting all in a pinned image's group"
    return [f"The pins fix the part of {fixed}. This run placed the other {free:,}."]


def sizes_line(card: Scorecard) -> str:
    """The fold sizes."""
    if all(isinstance(name, int) for name in card.fold_names):
        return f"{len(card.sizes)} folds of {listing(card.sizes, 20)} images."
    total = sum(card.sizes)
    parts = []
    for name, size in zip(card.fold_names, card.sizes, strict=True):
        label = f"fold {name}" if isinstance(name, int) else name
        parts.append(f"{label} {size:,} ({size / total:.1%})")
    return f"Sizes: {listing(parts, 20)}."


def rounds_lines(partition: Partition, settings: dict[str, Any]) -> list[str]:
    """What was kept together, what the buffer cost, and the inner folds."""
    lines = []
    if settings.get("stretch"):
        lines.append(
            f"Sequences are cut into stretches of {counted(settings['stretch'], 'image')}."
        )
    if settings.get("kept_together"):
        lines.append(settings["kept_together"])
    if partition.buffer:
        lost = [1 - kept_share for kept_share in partition.kept()]
        least = f"{min(lost):.1%}"
        most = f"{max(lost):.1%}"
        span = least if least == most else f"{least} to {most}"
        has_several = len(lost) > 1 and partition.parts.folds
        sets = "each training set" if has_several else "the training set"
        lines.append(f"The buffer leaves out {span} of {sets}.")
    if partition.inner:
        count = len(next(iter(partition.inner.values())).parts.names)
        lines.append(f"Each fold's training set is divided into {count} inner folds.")
    return lines


def metrics_table(card: Scorecard, percentiles: dict[str, float | None] | None = None) -> Table:
    """Each metric beside that of random splits, as text."""
    rows = []
    for name in dict.fromkeys([*MEANINGS, *card.metrics]):
        meaning = MEANINGS.get(name, "").replace("pixel", unit(card))
        row = {"Lower is better": metric_label(name, card)}
        row["this split"] = format_number(card.metrics[name])
        row["random (median)"] = format_number(card.random[name]) if name in card.random else ""
        if percentiles is not None:
            rank = percentiles.get(name)
            row["percentile"] = "" if rank is None else f"{rank:.0f}"
        rows.append({**row, "what it measures": meaning})
    for name, values in card.covariates.items():
        cells = [
            f"Covariate {name}",
            format_number(values["distance"]),
            format_number(values["random"]),
        ]
        if percentiles is not None:
            cells.append("")
        cells.append("its values, fold against dataset")
        rows.append(dict(zip(rows[0], cells, strict=True)))
    return Table(rows)


def balance_line(card: Scorecard) -> str:
    """How a split's balance compares with that of a typical random one."""
    value = card.metrics["lwd"] or 0.0
    typical = card.random["lwd"] or 0.0
    standing = "no better balanced than a typical random split"
    if value < 0.995 * typical:
        standing = (
            f"{1 - value / typical:.0%} closer to the whole dataset than a typical random split"
        )
    return f"By {metric_label('lwd', card)}, it is {standing}."


def bound_line(card: Scorecard) -> str:
    """The lower bound, and the distance to it."""
    value = card.metrics["lwd"] or 0.0
    bound = card.bounds["lwd"]
    name = metric_label("lwd", card)
    line = (
        f"Lower bound: no split with these fold sizes has an {name} below {format_number(bound)}."
    )
    if value <= bound * (1 + 1e-9) + 1e-9:
        return f"{line} This split reaches it."
    if card.groups or card.pinned:
        return f"{line} The bound ignores groups and pins, so it may be far out of reach."
    distance = f"{value / bound - 1:.0%}" if bound > 1e-9 else format_number(value)
    return f"{line} This split is {distance} above it; the bound itself may be out of reach."


def _short_line(short: dict[str, Any]) -> str:
    """A line on a class that some parts lack."""
    name = short["class"]
    if name.isdecimal():
        name = f"class {name}"
    holders = counted(short["images"], "image")
    if short["groups"] and short["groups"] < short["images"]:
        holders += f" of {counted(short['groups'], 'group')}"
    why = ", too few to go round" if short["too_rare"] else ""
    parts = short["absent_from"]
    where = listing(parts, 10)
    if all(str(part).isdecimal() for part in parts):
        where = f"folds {where}" if len(parts) > 1 else f"fold {where}"
    return f"{name}: in {holders}{why}; absent from {where}"


def coverage_lines(card: Scorecard, most: int = 12) -> list[str]:
    """Which classes some fold lacks."""
    part = "fold" if any(isinstance(name, int) for name in card.fold_names) else "part"
    if not card.short:
        return [f"Every class is in every {part}."]
    lines = [f"{counted(len(card.short), 'class')} did not reach every {part}:"]
    lines += [f"  {_short_line(short)}" for short in card.short[:most]]
    more = len(card.short) - most
    if more > 0:
        lines.append(f"  and {more} more (see --json or --report)")
    return lines


def _table_lines(table: pd.DataFrame) -> list[str]:
    """A table of texts. Its first and last columns are aligned left, and the others right."""
    rows = [list(table.columns), *table.to_numpy().tolist()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        middle = map(str.rjust, row[1:-1], widths[1:])
        lines.append("  ".join([row[0].ljust(widths[0]), *middle, row[-1]]))
    return lines


def as_text(blocks: list[Any]) -> str:
    """Lay out blocks for a console. A block is a list of lines, or a table."""
    texts = []
    for block in filter(len, blocks):
        if isinstance(block, pd.DataFrame):
            lines = _table_lines(block)
        else:
            lines = [
                textwrap.fill(line, 100, break_long_words=False, break_on_hyphens=False)
                for line in block
            ]
        texts.append("\n".join(lines))
    return "\n\n".join(texts)


def as_html(blocks: list[Any]) -> str:
    """Lay out blocks for a notebook. A user's text is read neither as HTML nor by MathJax."""
    pieces = []
    for block in filter(len, blocks):
        if isinstance(block, pd.DataFrame):
            pieces.append(block.to_html(index=False, border=0))
        else:
            pieces.append("<p>" + "<br>".join(map(html.escape, block)) + "</p>")
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(pieces)}</div>'


class Summarised:
    """Shows its blocks as text in a console, and as HTML in a notebook."""

    def _blocks(self) -> list[Any]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(self._blocks())

    def _repr_html_(self) -> str:
        return as_html(self._blocks())
