"""From tallies to named classes: what is void, and what each label is called."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from wdes_research.data.dataset import Dataset, Origin
from wdes_research.data.labels.colours import settle
from wdes_research.data.labels.legend import Legend, is_label
from wdes_research.data.options import ReadOptions
from wdes_research.data.pixels.reading import BY_CHANNEL, Reading, Tally
from wdes_research.data.text import as_list
from wdes_research.errors import WdesError, listing, unknown, warn

VOID = "void"
TO_OBJECTS = "--remap 1-=object"
NO_OBJECTS = ("background", "_background_", "0", "#000000", "null")
MUCH_COVERED = 0.1


def _guess_void(tallies: Sequence[Tally], names: dict[int, str], notes: list[str]) -> set[Any]:
    labels = {label for tally in tallies for label in tally if isinstance(label, int)}
    others = labels - {255}
    guessed = {label for label in labels if label < 0}
    if (
        labels - {0} == {1, 255}
        and 255 not in names
        and not any(1 in t and 255 in t for t in tallies)
    ):
        raise WdesError(
            "some masks hold 1 and others 255, and none both. Pass --remap 255=1 if these are one "
            "class, or --ignore 255 if that is void"
        )
    # In a 0/255 mask, or among evenly spread greys, 255 is a class. Far above the rest, it is not.
    far_above = 0 < max(others, default=0) < 2 * len(others) + 40
    if 255 in labels and (far_above or (len(names) > 2 and others <= names.keys())):
        guessed.add(255)
    guessed -= names.keys()
    notes += [f"label {n} is taken as void (--ignore none keeps it)" for n in sorted(guessed)]
    if 255 in labels - guessed - names.keys():
        notes.append("label 255 is taken as a class (--ignore 255 makes it void)")
    return guessed


def _selector(text: Any) -> Callable[[Any, str], bool]:
    """Picks labels by number, by a range such as `1-5` or `1-`, by name, or all with `*`."""
    text = str(text).strip()
    if span := re.fullmatch(r"(\d{1,18})-(\d{0,18})", text):
        low, high = int(span[1]), float(span[2] or "inf")
        return lambda label, name: name == text or (is_label(label) and low <= int(label) <= high)
    return lambda label, name: (
        text in ("*", str(label), name) or (name[:1] == "#" and name == text.lower())
    )


def _rules(options: ReadOptions) -> list[tuple[Any, str]]:
    """(what, its new name) in order of precedence."""
    rules = [(item, VOID) for item in as_list(options.ignore) if item != "none"]
    if isinstance(options.remap, Mapping):
        return rules + [
            (old, VOID if new is None else str(new)) for old, new in options.remap.items()
        ]
    for item in as_list(options.remap):
        old, _, new = (word.strip() for word in str(item).rpartition("="))
        if not old or not new:
            raise WdesError(f"cannot read {item!r} in remap. Write OLD=NEW, as in 1-=object")
        rules.append((old, new))
    return rules


def _renamed(called: dict[Any, str], options: ReadOptions, known: Iterable[str]) -> dict[Any, str]:
    """The names that --ignore and --remap change."""
    changed: dict[Any, str] = {}
    for old, new in _rules(options):
        picks = _selector(old)
        picked = [label for label, name in called.items() if picks(label, name)]
        if not picked and old not in known:
            if not re.fullmatch(r"-?\d+-?\d*", str(old)) or not any(map(is_label, called)):
                raise unknown("class to ignore or remap:", old, called.values())
            warn(f"No pixel has the label {old}. The labels are {listing(called, 20)}.")
        new = called.get(int(new), new) if is_label(new) else new
        changed = {**dict.fromkeys(picked, new), **changed}
    return changed


def _names(
    tallies: Sequence[Tally],
    legend: Legend,
    options: ReadOptions,
    void: Iterable[int],
    notes: list[str],
) -> dict[Any, str]:
    """Each label's class, or `void`, in the order of the columns."""
    found = set().union(*tallies)
    names = legend.names
    if found == {0, 255} and set(names) == {0, 1}:
        names = {0: names[0], 255: names[1]}
    place = {name: n for n, name in enumerate(("background", "_background_", *names.values()))}
    labels = sorted(
        found,
        key=lambda k: (
            (0, k, "")
            if isinstance(k, int)
            else (-1 if place.get(k, 2) < 2 else 1, place.get(k, 1e9), k)
        ),
    )
    called = {label: names.get(label, str(label)) for label in labels}
    changed = _renamed(called, options, names.values())
    if options.ignore is None:
        unsure = (
            [{k: n for k, n in t.items() if k not in changed and k not in void} for t in tallies]
            if changed or void
            else tallies
        )
        changed = {**dict.fromkeys({*void, *_guess_void(unsure, names, notes)}, VOID), **changed}
    unnamed = [
        k for k in labels if names and isinstance(k, int) and k not in names and k not in changed
    ]
    if unnamed:
        raise WdesError(
            f"label {listing(unnamed)} has no class name. Name it in --classes, --ignore it, or "
            "pass --classes none"
        )
    final = {label: changed.get(label, name) for label, name in called.items()}
    # A count table keeps these two names for its own columns.
    return {
        k: VOID if n.lower() == VOID else n + "_" * (n.lower() in ("id", "group"))
        for k, n in final.items()
    }


def _looks_like_instances(tallies: Sequence[Tally]) -> bool:
    """Many labels of like size in each mask, or labels that run from 1 to a varying number."""
    objects = [
        [n for label, n in t.items() if isinstance(label, int) and label > 0] for t in tallies[:500]
    ]
    crowded = sum(len(own) >= 15 and max(own) < 0.25 * sum(own) for own in objects)
    runs = all(
        t.keys() - {0} == set(range(1, len(own) + 1))
        for t, own in zip(tallies, objects, strict=False)
    )
    numbers = set(map(len, objects))
    return 2 * crowded > len(objects) or (runs and len(numbers) >= 4 and max(numbers) >= 5)


def _physical(readings: Sequence[Reading], wanted: bool | None, notes: list[str]) -> Any:
    """What a voxel of each case counts as."""
    voxels = np.array([reading.voxel or np.nan for reading in readings])
    if wanted and np.isnan(voxels).any():
        raise WdesError("not every file gives its voxel spacing. Leave out --physical")
    if not wanted and (wanted is False or not np.ptp(voxels) > 0.01 * voxels.min()):
        return None
    unit = 1000.0 ** min(0, np.floor(np.log10(voxels.min() * 100) / 3))
    why = "" if wanted else "voxel sizes differ, so "
    notes.append(f"{why}counts are volumes in units of {unit:g} mm^3 (--no-physical counts voxels)")
    return voxels[:, None] / unit


def _table(
    tallies: Sequence[Tally], names: dict[Any, str], options: ReadOptions
) -> tuple[Any, list[str]]:
    """Counts with a last column for void, and the classes."""
    classes = [name for name in dict.fromkeys(names.values()) if name != VOID]
    if len(classes) > options.max_labels:
        raise WdesError(
            f"it has {len(classes):,} distinct labels. If these are instance ids, pass "
            f"{TO_OBJECTS}; if they are classes, raise --max-labels"
        )
    columns = {name: c for c, name in enumerate(classes)}
    place = {label: columns.get(name, -1) for label, name in names.items()}
    table = np.zeros((len(tallies), len(classes) + 1), np.int64)
    for row, tally in zip(table, tallies, strict=True):
        for label, pixels in tally.items():
            row[place[label]] += pixels
    return table, classes


def _tallies(readings: Sequence[Reading], options: ReadOptions, notes: list[str]) -> list[Tally]:
    """Pixels by label, with what each file itself marks as missing as void."""
    tallies = [reading.tally for reading in readings]
    if any(r.nodata in r.tally for r in readings) and as_list(options.ignore) != ["none"]:
        notes.append("the rasters' no-data value is void (--ignore none keeps it)")
        tallies = [{VOID if k == r.nodata else k: n for k, n in r.tally.items()} for r in readings]
    if any(reading.masked for reading in readings):
        notes.append("pixels outside the rasters' own masks are void")
        pairs = zip(tallies, readings, strict=True)
        tallies = [own | {VOID: own.get(VOID, 0) + r.masked} for own, r in pairs]
    return tallies


def _refuse_photos(readings: list[Reading], ids: Sequence[str], options: ReadOptions) -> None:
    photos = {name: own for name, own in zip(ids, readings, strict=True) if own.is_photo}
    # Dense instance ids look like photos too, but then all do, and the user has said what they are.
    if photos and options.snap is not False and not (options.remap and len(photos) == len(ids)):
        raise WdesError(
            f"{listing(photos)} look like photos, not masks. Give the folder of the masks, or say "
            "which files they are with a template such as --layout 'masks/{id}.png'"
        )


def _note_covered(readings: Sequence[Reading], names: dict[Any, str], notes: list[str]) -> None:
    """Name the classes that lose much of their area to other classes' shapes."""
    lost, left, hidden = Counter[str](), Counter[str](), Counter[str]()
    for reading in readings:
        for label, pixels in reading.covered.items():
            lost[names.get(label, str(label))] += pixels
            hidden[names.get(label, str(label))] += label not in reading.tally
    for reading in readings if lost else ():
        for label, pixels in reading.tally.items():
            left[names.get(label, VOID)] += pixels
    shares = {name: n / (n + left[name]) for name, n in lost.items() if name != VOID}
    much = [
        f"{name} {share:.0%}" + (f" (all of it in {hidden[name]:,} images)" if hidden[name] else "")
        for name, share in sorted(shares.items(), key=lambda pair: -pair[1])
        if share >= MUCH_COVERED or hidden[name]
    ]
    if much:
        notes.append(f"lost to overlapping shapes: {listing(much)} (--overlap union keeps it)")


def _as_objects(data: Dataset) -> Dataset:
    """The dataset that counts its objects in place of its pixels."""
    objects = data.origin.objects
    if objects is None or not objects.any():
        raise WdesError(f"{data.name} holds no object. Leave out --measure objects.")
    kept = objects.sum(axis=0) > 0
    return replace(
        data,
        counts=objects[:, kept],
        classes=tuple(compress(data.classes, kept)),
        void=None,
        notes=(*data.notes, "counts are objects, not pixels, and the background is left out"),
        origin=replace(data.origin, objects=objects[:, kept]),
    )


def assemble(
    readings: list[Reading],
    ids: Sequence[str],
    source: str,
    options: ReadOptions,
    legend: Legend,
    void: Iterable[int] = (),
) -> Dataset:
    """The dataset of some readings. `void` holds the labels that the layout reserves."""
    if not readings:
        raise WdesError(f"{source} holds no image. Give a dataset with at least two.")
    notes, objects = sorted({remark for reading in readings for remark in reading.remarks}), None
    try:
        _refuse_photos(readings, ids, options)
        settled = settle(readings, legend, options, notes)
        tallies = _tallies(settled, options, notes)
        if options.counts_objects:  # an object that others cover has no pixel, but still counts
            tallies = [
                {k: 0 for k in r.objects if k != r.nodata} | own
                for r, own in zip(settled, tallies, strict=True)
            ]
        names = _names(tallies, legend, options, void, notes)
        table, classes = _table(tallies, names, options)
        if any(reading.objects for reading in settled):
            found = [
                {k: n for k, n in r.objects.items() if k in names and k != r.nodata}
                for r in settled
            ]
            objects = _table(found, names, options)[0][:, :-1]
            # In annotations, a class called 0 is a class like any other.
            masks = any(r.solid or r.lossy or BY_CHANNEL in r.remarks for r in settled)
            blank = NO_OBJECTS if masks else NO_OBJECTS[:2]
            objects[:, [name.lower() in blank for name in classes]] = 0
        if not options.counts_objects:
            _note_covered(settled, names, notes)
            if (scale := _physical(readings, options.physical, notes)) is not None:
                table = np.maximum(np.rint(table * scale), table > 0).astype(np.int64)
    except WdesError as error:
        raise WdesError(f"{source}: {str(error).rstrip('.')}.") from None
    if not legend.names and options.remap is None and _looks_like_instances(tallies):
        notes.append("the labels look like instance ids")
        warn(
            f"{source}: the labels look like instance ids, which are no classes. Pass {TO_OBJECTS}."
        )
    places = pd.DataFrame([r.place for r in readings] if any(r.place for r in readings) else None)
    ignored = table[:, -1].copy() if table[:, -1].any() else None
    contested = options.overlap is None and any(reading.covered for reading in readings)
    data = Dataset(
        table[:, :-1],
        tuple(ids),
        tuple(classes),
        ignored,
        places,
        source,
        tuple(notes),
        Origin(objects=objects, contested=contested),
    )
    return _as_objects(data) if options.counts_objects else data


def relabel(data: Dataset, options: ReadOptions) -> Dataset:
    """A finished dataset with --ignore and --remap applied to its class names."""
    try:
        changed = _renamed({name: name for name in data.classes}, options, ())
    except WdesError as error:
        raise WdesError(f"{data.name}: {str(error).rstrip('.')}.") from None
    if not changed:
        return data
    names = [changed.get(name, name) for name in data.classes]
    merged = pd.DataFrame(data.counts.T).groupby(np.array(names), sort=False).sum().T
    void = merged.pop(VOID).to_numpy() if VOID in merged else None
    void = data.void if void is None else void if data.void is None else void + data.void
    origin = replace(data.origin, objects=None)
    return replace(
        data, counts=merged.to_numpy(), classes=tuple(merged.columns), void=void, origin=origin
    )
