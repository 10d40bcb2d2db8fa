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


def _path(text: Any, folder: Path) -> Path:
    expanded = os.path.expandvars(str(text))
    if unset := re.search(r"\$\{?(\w+)", expanded):
        raise WdesError(f"{text} needs the environment variable {unset[1]}. Set it.")
    return folder / Path(expanded).expanduser()


def _are_named(configs: dict[str, Any]) -> bool:
    return all(
        isinstance(config, dict) for config in configs.values()
    ) and not configs.keys() & set(KEYS)


def _with_paths(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    def fixed(key: str, value: Any) -> Any:
        if isinstance(value, dict) and key == "configs" and _are_named(value):
            return {name: _with_paths(inner, folder) for name, inner in value.items()}
        if isinstance(value, dict) and key in ("grid", "vary", "configs"):
            return _with_paths(value, folder)
        if isinstance(value, dict) and key in (
            "reference_front",
            "metadata",
            "embeddings",
            "images",
        ):
            return {name: fixed(key, path) for name, path in value.items()}  # by dataset
        if isinstance(value, list) and key not in ("classes", "data"):
            return [fixed(key, item) for item in value]
        is_path = key in PATHS and isinstance(value, str)
        is_path = is_path and not (key == "initial" and INITIALS.names_one(value))
        return _path(value, folder) if is_path else value

    return {key: fixed(key, value) for key, value in table.items()}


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
    return load(
        source if source.startswith("dataset:") else _path(source, folder), **{**reading, **entry}
    )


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
        for plugin in [plugins] if isinstance(plugins, str) else plugins:
            load_plugins(_path(plugin, folder))
        study = _with_paths(study, folder)
        reading = {name: study.pop(name) for name in READ_OPTIONS if name in study}
        data = study["data"]
        if isinstance(data, dict) and "path" not in data and "synthetic" not in data:
            study["data"] = {
                name: _dataset(source, folder, reading) for name, source in data.items()
            }
        else:
            entries = data if isinstance(data, list) else [data]
            study["data"] = [_dataset(entry, folder, reading) for entry in entries]
    except (ValueError, RecursionError) as error:  # ours, and those of the TOML parser
        raise WdesError(f"{path}: {error}") from error
    return study
