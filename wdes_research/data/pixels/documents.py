"""Annotation files, read within limits and without running or expanding anything."""

import json
from itertools import chain
from pathlib import Path
from typing import Any

from wdes_research._utils.inputs import note_read
from wdes_research.data.options import ReadOptions
from wdes_research.data.text import read_text
from wdes_research.errors import WdesError


def check_size(path: Path, options: ReadOptions) -> None:
    """Refuse a file that would take too much memory to parse."""
    megabytes = path.stat().st_size / 1e6 if path.exists() else 0
    if megabytes > options.max_annotation_mb:
        raise WdesError(
            f"{path} has {megabytes:,.0f} MB, over the limit. Raise --max-annotation-mb."
        )


def _too_deep(path: Path) -> WdesError:
    return WdesError(f"{path} is nested deeper than any annotation file. Raise --max-depth.")


def read_json(path: Path, options: ReadOptions) -> Any:
    """A JSON file's content."""
    check_size(path, options)
    text = read_text(path)
    try:
        content = json.loads(text)
    except RecursionError as error:
        raise _too_deep(path) from error
    except ValueError as error:
        raise WdesError(f"{path} is not valid JSON ({error}). Export it again.") from error
    level = [content]
    depth = 0
    while containers := [item for item in level if type(item) in (list, dict)]:
        depth += 1
        if depth > options.max_depth:
            raise _too_deep(path)
        children = (item.values() if type(item) is dict else item for item in containers)
        level = list(chain.from_iterable(children))
    return content


def coco_name(image: Any) -> str:
    """The path of an image in a COCO file. LVIS gives an address, which ends in COCO's path."""
    if "file_name" not in image and "coco_url" in image:
        return "/".join(str(image["coco_url"]).split("/")[-2:])
    return str(image["file_name"])


def read_yaml(path: Path, options: ReadOptions) -> Any:
    """A YAML file's content, as plain values."""
    import yaml

    check_size(path, options)
    text = read_text(path)
    depth = 0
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
    note_read([path])
    depth = 0
    element = None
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
