"""Annotation files, read within limits and without running or expanding anything."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from wdes_research.data.options import ReadOptions
from wdes_research.data.text import read_text
from wdes_research.errors import WdesError

NO_BRACKETS = bytes(set(range(256)) - set(b'[]{}"'))


def check_size(path: Path, options: ReadOptions) -> None:
    """Refuse a file that would take too much memory to parse."""
    if path.exists() and (megabytes := path.stat().st_size / 1e6) > options.max_annotation_mb:
        raise WdesError(
            f"{path} has {megabytes:,.0f} MB, over the limit. Raise --max-annotation-mb."
        )


def _too_deep(path: Path) -> WdesError:
    return WdesError(f"{path} is nested deeper than any annotation file. Raise --max-depth.")


def _json_depth(text: str) -> int:
    raw = text.encode(errors="replace").replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(raw.translate(None, NO_BRACKETS), np.uint8)
    quotes = marks == ord('"')
    brackets = marks[~(quotes | np.logical_xor.accumulate(quotes))]
    return int(np.cumsum(np.where(np.isin(brackets, list(b"[{")), 1, -1)).max(initial=0))


def read_json(path: Path, options: ReadOptions) -> Any:
    """A JSON file's content."""
    check_size(path, options)
    text = read_text(path)
    if _json_depth(text) > options.max_depth:
        raise _too_deep(path)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise WdesError(f"{path} is not valid JSON ({error}). Export it again.") from error


def read_yaml(path: Path, options: ReadOptions) -> Any:
    """A YAML file's content, as plain values."""
    import yaml

    check_size(path, options)
    text, depth = read_text(path), 0
    try:
        for event in yaml.parse(text, yaml.SafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > options.max_depth:
                raise _too_deep(path)
        # Every scalar as text, so that a class called "no" or "007" keeps its name.
        return yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise WdesError(f"{path} is not plain YAML ({error}). Correct it.") from error


def read_xml(path: Path, options: ReadOptions) -> Any:
    """An XML file's root. A file that declares entities is refused."""
    from defusedxml import ElementTree

    check_size(path, options)
    depth, element = 0, None
    try:
        with path.open("rb") as file:
            for event, element in ElementTree.iterparse(file, ("start", "end")):  # noqa: B007
                depth += 1 if event == "start" else -1
                if depth > options.max_depth:
                    raise _too_deep(path)
    except WdesError:
        raise
    except (ElementTree.ParseError, ValueError, LookupError, OSError) as error:
        raise WdesError(f"{path} is not plain XML ({error}). Export it again.") from error
    return element
