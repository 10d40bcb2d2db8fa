"""What labels and colours are called: class lists and colour tables, in their usual spellings."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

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
MAX_HEADER_LINES = 30


class Entry(NamedTuple):
    """One class in a legend."""

    label: int | None
    name: str
    colour: int | None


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
        colour = parse_colour(spelt)
        if colour is None:
            raise ValueError(f"{colours[0]!r} is no colour")
    if name is None and not names:
        raise ValueError("no column holds the names")
    label = int(labels[0]) if labels else None
    return Entry(label, str(names[0] if names else name), colour)


def _from_pair(key: Any, value: Any) -> Entry:
    if isinstance(value, Mapping):
        entry = _from_record(value, str(key))
        return entry._replace(label=int(key)) if is_label(key) else entry
    for first, second in ((key, value), (value, key)):
        colour = parse_colour(first)
        if colour is not None:
            label = int(second) if is_label(second) else None
            return Entry(label, str(second), colour)
    if is_label(key):
        return Entry(int(key), str(value), None)
    if is_label(value):
        return Entry(int(value), str(key), None)
    raise ValueError(f"{key!r} has neither a label nor a colour")


def _from_line(line: str) -> Entry:
    """Parse a line that holds a name, and perhaps a label and a colour before or after it."""
    colour = None
    match = HEX.search(line) or re.search(rf"(?<![\w.]){TRIPLE}(?=[^\w.]*$)", line)
    match = match or re.search(rf"(?<![\w.]){TRIPLE}(?=[\s,;:\"]+[^\d\s,;:])", line)
    if match:
        colour = parse_colour(match[0])
        line = f"{line[: match.start()]} {line[match.end() :]}"
    line = line.strip(TRIM)
    if pair := re.fullmatch(r"(-?\d+)[\s,;:=|]+(.+)", line):
        return Entry(int(pair[1]), pair[2].strip(TRIM), colour)
    if pair := re.fullmatch(r"(.+?)\s*[\t,;:=|]\s*(-?\d+)", line):
        return Entry(int(pair[2]), pair[1].strip(TRIM), colour)
    if not line and colour is not None:
        return Entry(None, hex_name(colour), colour)
    return Entry(None, line, colour)


def _entries(content: Any) -> list[Entry]:
    if isinstance(content, Mapping):
        for key in ("classes", "labels", "categories", "names"):
            if isinstance(content.get(key), list | Mapping) and parse_colour(content[key]) is None:
                return _entries(content[key])
        return [_from_pair(key, value) for key, value in content.items()]
    return [
        _from_record(item) if isinstance(item, Mapping) else Entry(None, str(item), None)
        for item in as_list(content)
    ]


def _has_header(text: str) -> bool:
    known = {*NAME_KEYS, *LABEL_KEYS, *COLOUR_KEYS, "r", "g", "b", "red", "green", "blue"}
    lines = text.split("\n", MAX_HEADER_LINES)[:MAX_HEADER_LINES]
    rows = [[plain_name(cell.strip(TRIM)) for cell in re.split(r"[,;\t|]", line)] for line in lines]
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
    filled = [entry for entry in entries if entry.name]
    only_names = all(entry.label is None and entry.colour is None for entry in filled)
    if len(filled) < len(entries) and only_names:
        raise ValueError("a blank line would shift the labels after it")
    return filled


def _check_column(names: list[str], values: list[int | None], what: str) -> None:
    """Check that all classes or none have a label (or a colour), and that no two share one."""
    given = [value for value in values if value is not None]
    if not given:
        return
    if len(given) < len(values):
        raise ValueError(f"{names[values.index(None)]!r} has no {what}")
    if len(set(zip(given, names, strict=True))) > len(set(given)):
        raise ValueError(f"two names have one {what}")


def _legend(entries: list[Entry]) -> Legend:
    if entries[:1] == [Entry(None, "__ignore__", None)]:  # LabelMe's list starts at -1
        numbered = [entry._replace(label=label) for label, entry in enumerate(entries[1:])]
        entries = [Entry(-1, "void", None), *numbered]
    names = [entry.name for entry in entries]
    if not names or not all(names):
        raise ValueError("a name is missing")
    _check_column(names, [entry.label for entry in entries], "label")
    _check_column(names, [entry.colour for entry in entries], "colour")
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
