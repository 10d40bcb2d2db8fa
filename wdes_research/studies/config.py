"""A study as a TOML file: the keywords of `ablate`, with paths relative to the file."""

import os
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from wdes_research._utils.component import Component
from wdes_research._utils.files import PathLike
from wdes_research._utils.registry import Registry
from wdes_research.data.generate import synthetic
from wdes_research.data.loader import load
from wdes_research.data.options import READ_OPTIONS
from wdes_research.data.text import read_text
from wdes_research.errors import WdesError, refuse_unknown
from wdes_research.operators import INITIALS
from wdes_research.plugins import load_plugins
from wdes_research.studies.design import KEYS, check_key

FORMAT_VERSION = 1
READING = tuple(name for name in READ_OPTIONS if name != "scheduler")
TOP_LEVEL = (
    "format_version",
    "data",
    "plugins",
    "seeds",
    "grid",
    "vary",
    "configs",
    "metrics",
    "reference_front",
    *READING,
)
PATHS = ("metadata", "pin", "classes", "initial", "images", "embeddings", "reference_front")
DESIGN_TABLES = ("grid", "vary", "configs")
PATHS_BY_DATASET = ("reference_front", "metadata", "embeddings", "images")


def _path(text: Any, folder: Path) -> Path:
    expanded = os.path.expandvars(str(text))
    if unset := re.search(r"\$\{?(\w+)", expanded):
        raise WdesError(f"{text} needs the environment variable {unset[1]}. Set it.")
    return folder / Path(expanded).expanduser()


def _are_named(configs: dict[str, Any]) -> bool:
    """Whether a table maps names to configurations, as opposed to options to values."""
    holds_tables = all(isinstance(config, dict) for config in configs.values())
    return holds_tables and configs.keys().isdisjoint(KEYS)


def _with_paths(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A table in which every path, however deep it lies, starts from the study file's folder."""
    return {key: _value_with_paths(key, value, folder) for key, value in table.items()}


def _value_with_paths(key: str, value: Any, folder: Path) -> Any:
    if isinstance(value, dict):
        if key == "configs" and _are_named(value):
            return {name: _with_paths(config, folder) for name, config in value.items()}
        if key in DESIGN_TABLES:
            return _with_paths(value, folder)
        if key in PATHS_BY_DATASET:
            return {name: _value_with_paths(key, path, folder) for name, path in value.items()}
    if isinstance(value, list) and key not in ("classes", "data"):
        return [_value_with_paths(key, item, folder) for item in value]
    if key not in PATHS or not isinstance(value, str):
        return value
    if key == "initial" and INITIALS.is_component_spec(value):
        return value
    return _path(value, folder)


def _dataset(entry: Any, folder: Path, reading: dict[str, Any]) -> Any:
    """A path, `{path = ..., ignore = ...}`, or `{synthetic = {images = ...}}`."""
    entry = _with_paths(entry, folder) if isinstance(entry, dict) else {"path": entry}
    refuse_unknown("key of a dataset:", entry, ("path", "synthetic", *READ_OPTIONS))
    if "synthetic" in entry:
        generator = Component("generator", "synthetic", synthetic, builtin=True)
        return Registry("generator").resolve((generator, entry["synthetic"]))()
    if "path" not in entry:
        raise WdesError("A dataset needs a path, or a synthetic table.")
    source = str(entry.pop("path"))
    location = source if source.startswith("dataset:") else _path(source, folder)
    return load(location, **(reading | entry))


def _datasets(data: Any, folder: Path, reading: dict[str, Any]) -> Any:
    """The datasets of the key `data`: a dict if the file names them, and else a list."""
    if isinstance(data, dict) and "path" not in data and "synthetic" not in data:
        return {name: _dataset(entry, folder, reading) for name, entry in data.items()}
    entries = data if isinstance(data, list) else [data]
    return [_dataset(entry, folder, reading) for entry in entries]


def read_study(path: PathLike, top_keys: Sequence[str] = TOP_LEVEL) -> dict[str, Any]:
    """The keywords for `ablate`. The plug-in files that the study names are run."""
    folder = Path(path).parent
    try:
        study = tomllib.loads(read_text(path))
        if study.pop("format_version", FORMAT_VERSION) != FORMAT_VERSION:
            raise WdesError("Its format is newer than this version reads. Upgrade wdes-research.")
        for key in study.keys() - set(top_keys):
            check_key(key, top_keys)
        if "data" not in study:
            raise WdesError('It names no data. Add a line such as data = "counts.csv".')
        plugins = study.pop("plugins", [])
        if isinstance(plugins, str):
            plugins = [plugins]
        for plugin in plugins:
            load_plugins(_path(plugin, folder))
        study = _with_paths(study, folder)
        reading = {name: study.pop(name) for name in READ_OPTIONS if name in study}
        study["data"] = _datasets(study["data"], folder, reading)
    except (ValueError, RecursionError) as error:  # this takes in WdesError and TOML's errors
        raise WdesError(f"{path}: {error}") from error
    return study
