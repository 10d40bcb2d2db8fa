"""Checking, before the work, that its outputs can be written."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from wdes_research._utils.files import PathLike, check_writable
from wdes_research._utils.inputs import Guard
from wdes_research.errors import WdesError, require

TABLE = (".csv", ".tsv", ".txt", ".parquet", ".xlsx", "")
PAGE = (".html", ".htm")


def check_outputs(outputs: Iterable[tuple[PathLike | None, tuple[str, ...]]], *inputs: Any) -> None:
    """Each path must have one of its suffixes, be writable, and be no input or other output."""
    guard = Guard(path for path in inputs if isinstance(path, str | os.PathLike))
    seen = set()
    for given, suffixes in outputs:
        if given is None:
            continue
        path = Path(given)
        check_writable(path)
        guard.check(path)
        if path.suffix.lower() not in suffixes:
            raise WdesError(
                f"Cannot write {path}: end its name with {' or '.join(filter(None, suffixes))}."
            )
        if path.suffix.lower() == ".parquet":
            require("pyarrow", "parquet", "Writing Parquet")
        if path.resolve() in seen:
            raise WdesError(f"Two outputs would be written to {path}. Give each its own name.")
        seen.add(path.resolve())


def describe(options: dict[str, Any]) -> dict[str, Any]:
    """The options that were given, as plain values. Tables and arrays are only noted."""

    def plain(value: Any) -> Any:
        if isinstance(value, dict) and len(value) <= 200:
            return {str(key): plain(item) for key, item in value.items()}
        if isinstance(value, list | tuple) and len(value) <= 200:
            return [plain(item) for item in value]
        if getattr(value, "shape", None) == ():
            return value.item()
        if isinstance(value, os.PathLike):
            return str(value)
        is_plain = isinstance(value, str | int | float)
        return value if is_plain and value == value else "given"  # NaN does not equal itself

    return {name: plain(value) for name, value in options.items() if value is not None}
