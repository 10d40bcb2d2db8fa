"""What labels and colours are called: class lists and colour tables, in their usual spellings."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wdes_research.data.headings import plain_name
from wdes_research.data.pixels.matlab import read_names
from wdes_research.data.pixels.reading import hex_name
from wdes_research.data.tables import as_text, read_table
from wdes_research.data.text import as_list, read_text
from wdes_research.errors import WdesError

NAME_KEYS = (
    "name",
    "class_name",
    "class_names",
    "label_name",
    "class",
    "title",
    "category",
    "label",
)
LABEL_KEYS = ("pixel_value", "value", "idx", "index", "id", "class_id", "label_id", "label")
COLOUR_KEYS = ("color", "colour", "rgb", "hex", "rgb_values", "color_rgb", "hex_color")
HEX = re.compile(r"(?:#|\b0x)([0-9a-f]{6})\b", re.I)
TRIPLE = r"[(\[]?(\d{1,3})[\s,;]+(\d{1,3})[\s,;]+(\d{1,3})[)\]]?"
TRIM = " \t,;:=|\"'"
Entry = tuple[int | None, str, int | None]  # label, name, colour


@dataclass(frozen=True)
class Legend:
    """Names by label, and by colour (R + 256 G + 256^2 B)."""

    names: dict[int, str] = field(default_factory=dict)
    colours: dict[int, str] = field(default_factory=dict)

    def contradicts(self, other: "Legend") -> bool:
        """Whether the two give one label or colour different names."""
        pairs = (self.names, other.names), (self.colours, other.colours)
        return any(
            theirs.get(key, name) != name for ours, theirs in pairs for key, name in ours.items()
        )


def is_label(value: object) -> bool:
    """Whether a value is a whole number, or spells one."""
    return re.fullmatch(r"-?\d{1,18}", str(value).strip()) is not None


def parse_colour(value: Any) -> int | None:
    """A colour from `#rrggbb`, three numbers, or text with three numbers; None if it is none."""
    text = " ".join(map(str, value[:3])) if isinstance(value, list | tuple) else str(value)
    text = re.sub(r"\.0+\b", "", text)
    if match := HEX.fullmatch(text.strip()):
        return int.from_bytes(bytes.fromhex(match[1]), "little")
    if match := re.fullmatch(f"(?:rgb)?{TRIPLE}", text.strip()):
        return int.from_bytes(bytes(map(int, match.groups())), "little")
    return None


def _from_record(record: Mapping[str, Any], name: str | None = None) -> Entry:
    fields = {plain_name(key): value for key, value in record.items()}
    labels = [fields[key] for key in LABEL_KEYS if key in fields and is_label(fields[key])]
    names = [fields[key] for key in NAME_KEYS if key in fields and fields[key] not in labels[:1]]
    colours = [fields[key] for key in COLOUR_KEYS if key in fields]
    colours += [
        [fields[k] for k in keys]
        for keys in ("rgb", ("red", "green", "blue"))
        if set(keys) <= set(fields)
    ]
    colour = None
    if colours:
        spelt = f"#{colours[0]}" if re.fullmatch(r"[0-9a-fA-F]{6}", str(colours[0])) else colours[0]
        if (colour := parse_colour(spelt)) is None:
            raise ValueError(f"{colours[0]!r} is no colour")
    if name is None and not names:
        raise ValueError("no column holds the names")
    return int(labels[0]) if labels else None, str(names[0] if names else name), colour


def _from_pair(key: Any, value: Any) -> Entry:
    if isinstance(value, Mapping):
        label, name, colour = _from_record(value, str(key))
        return int(key) if is_label(key) else label, name, colour
    for first, second in ((key, value), (value, key)):
        if (colour := parse_colour(first)) is not None:
            return int(second) if is_label(second) else None, str(second), colour
    if is_label(key) or is_label(value):
        return (int(key), str(value), None) if is_label(key) else (int(value), str(key), None)
    raise ValueError(f"{key!r} has neither a label nor a colour")


def _from_line(line: str) -> Entry:
    """A name, with a colour before or after it and a label first, or without."""
    colour = None
    match = HEX.search(line) or re.search(rf"(?<![\w.]){TRIPLE}(?=[^\w.]*$)", line)
    match = match or re.search(rf"(?<![\w.]){TRIPLE}(?=[\s,;:\"]+[^\d\s,;:])", line)
    if match:
        colour, line = parse_colour(match[0]), f"{line[: match.start()]} {line[match.end() :]}"
    line = line.strip(TRIM)
    if pair := re.fullmatch(r"(-?\d+)[\s,;:=|]+(.+)", line):
        return int(pair[1]), pair[2].strip(TRIM), colour
    if pair := re.fullmatch(r"(.+?)\s*[\t,;:=|]\s*(-?\d+)", line):
        return int(pair[2]), pair[1].strip(TRIM), colour
    return None, line or (hex_name(colour) if colour is not None else ""), colour


def _entries(content: Any) -> list[Entry]:
    if isinstance(content, Mapping):
        for key in ("classes", "labels", "categories", "names"):
            if isinstance(content.get(key), list | Mapping) and parse_colour(content[key]) is None:
                return _entries(content[key])
        return [_from_pair(key, value) for key, value in content.items()]
    return [
        _from_record(e) if isinstance(e, Mapping) else (None, str(e), None)
        for e in as_list(content)
    ]


def _has_header(text: str) -> bool:
    known = {*NAME_KEYS, *LABEL_KEYS, *COLOUR_KEYS, "r", "g", "b", "red", "green", "blue"}
    rows = [
        [plain_name(c.strip(TRIM)) for c in re.split(r"[,;\t|]", n)]
        for n in text.split("\n", 30)[:30]
    ]
    return any(len(known.intersection(row)) >= 2 and not row[0].startswith("#") for row in rows)


def _read(path: Path) -> list[Entry]:
    if path.suffix.lower() == ".mat":
        return _entries(read_names(path))
    text = "" if path.suffix.lower() in (".xlsx", ".xlsm") else read_text(path).strip()
    if text.startswith("{") or re.match(r'\[\s*[{"]', text):
        return _entries(json.loads(text))
    if not text or _has_header(text):
        table = read_table(path)
        rows = zip(*(as_text(table[column]) for column in table), strict=True)
        return [_from_record(dict(zip(table.columns, row, strict=True))) for row in rows]
    lines = [line.strip() for line in text.split("\n")]
    entries = [_from_line(line) for line in lines if not line.startswith("#") or HEX.match(line)]
    filled = [entry for entry in entries if entry[1]]
    if len(filled) < len(entries) and all(entry[::2] == (None, None) for entry in filled):
        raise ValueError("a blank line would shift the labels after it")
    return filled


def _legend(entries: list[Entry]) -> Legend:
    if entries[:1] == [(None, "__ignore__", None)]:  # LabelMe's list starts at -1
        entries = [(-1, "void", None), *((n, e[1], e[2]) for n, e in enumerate(entries[1:]))]
    if not entries or not all(name for _, name, _ in entries):
        raise ValueError("a name is missing")
    for column, what in ((0, "label"), (2, "colour")):
        given = [entry[column] for entry in entries if entry[column] is not None]
        if 0 < len(given) < len(entries):
            raise ValueError(f"{next(e[1] for e in entries if e[column] is None)!r} has no {what}")
        if len({(e[column], e[1]) for e in entries if e[column] is not None}) > len(set(given)):
            raise ValueError(f"two names have one {what}")
    return Legend(
        {n if label is None else label: name for n, (label, name, _) in enumerate(entries)},
        {colour: name for _, name, colour in entries if colour is not None},
    )


def read_legend(classes: Any) -> Legend:
    """From a list of names, a mapping between names and labels or colours, or a file."""
    if classes is None or (isinstance(classes, str) and classes == "none"):
        return Legend()
    is_file = isinstance(classes, str | os.PathLike)
    try:
        return _legend(_read(Path(classes)) if is_file else _entries(classes))
    except WdesError:
        raise
    except (ValueError, TypeError, RecursionError) as error:
        raise WdesError(
            f"Cannot read the classes{f' in {classes}' if is_file else ''}: {error}. Write one "
            "name per line from label 0, or 'label,name' or 'R G B name' on every line."
        ) from error
