"""A hash of what a plug-in does, so that an edited one is never taken for the old."""

import dataclasses
import functools
import hashlib
import inspect
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import joblib

from wdes_research.support.registry import Component

LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def _is_library(module: str | None) -> bool:
    if module == "__main__":  # under `python -m tool` its file is the tool's, not the user's
        return False
    if module and module.partition(".")[0] in ("wdes_research", *sys.builtin_module_names):
        return True
    return str(getattr(sys.modules.get(module or ""), "__file__", "")).startswith(LIBRARIES)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _is_default(component: Component, name: str, value: Any) -> bool:
    default = dataclasses.replace(component, parameters={}).value_of(name)
    return (
        isinstance(value, str | int | float) and type(default) is type(value) and default == value
    )


def _describe(value: Any, seen: frozenset[int]) -> Any:
    """Plain values that stand for `value`, the same in every process."""
    if value is None or isinstance(value, str | bytes | int | float):
        return value
    if id(value) in seen:
        return "again"
    inner = functools.partial(_describe, seen=seen | {id(value)})
    if isinstance(value, Component):
        body = None if value.builtin else _body(value.function, inner)
        changed = {k: v for k, v in value.parameters.items() if not _is_default(value, k, v)}
        return [value.name, body, inner(changed), value.traits.get("on")]
    if dataclasses.is_dataclass(value) and type(value).__module__.startswith("wdes_research."):
        return inner(
            {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        )
    if isinstance(value, Mapping):
        return sorted(([inner(k), inner(v)] for k, v in value.items()), key=repr)
    if isinstance(value, set | frozenset):
        return sorted(map(inner, value), key=repr)
    if isinstance(value, list | tuple):
        return [inner(item) for item in value]
    if isinstance(value, CodeType):  # without its file and lines, which a notebook changes
        return [value.co_code, value.co_names, inner(value.co_consts)]
    if isinstance(value, functools.partial):
        return [inner(value.func), inner(value.args), inner(value.keywords)]
    if isinstance(value, ModuleType):
        file = Path(getattr(value, "__file__", None) or "")
        own = file.is_file() and not _is_library(value.__name__)
        return [value.__name__, hashlib.sha256(file.read_bytes()).hexdigest() if own else None]
    if inspect.ismethod(value):
        return [inner(value.__func__), inner(value.__self__)]
    value = getattr(value, "py_func", value)
    if isinstance(value, FunctionType | type):
        if _is_library(value.__module__) and "<locals>" not in value.__qualname__:
            return f"{value.__module__}.{value.__qualname__}"
        return _body(value, inner)
    if hasattr(value, "__dict__") and not _is_library(type(value).__module__):
        return [inner(type(value)), inner(vars(value))]
    try:
        return joblib.hash(value)
    except Exception:  # a lock or an open file has no content to speak of
        return type(value).__qualname__


def _body(value: Any, inner: Any) -> Any:
    if isinstance(value, type):
        own = {k: v for k, v in vars(value).items() if callable(v) or not k.startswith("_")}
        return [inner(own), inner(value.__bases__)]
    if not isinstance(value, FunctionType):
        return inner(value)
    used = {n: value.__globals__[n] for n in _names(value.__code__) if n in value.__globals__}
    for name, module in list(used.items()):  # what it takes from a module of the user's own
        if isinstance(module, ModuleType) and not _is_library(module.__name__):
            used[f"{name}."] = {
                n: vars(module)[n] for n in _names(value.__code__) if n in vars(module)
            }
    cells = [cell.cell_contents for cell in value.__closure__ or ()]
    return inner([value.__code__, value.__defaults__, value.__kwdefaults__, cells, used])


def fingerprint(value: Any) -> str:
    """Hash values and functions: their code, and the helpers and values that the code names."""
    return hashlib.sha256(repr(_describe(value, frozenset())).encode()).hexdigest()


def ship_by_value(component: Component) -> None:
    """Send a user's module along with its function, since a worker may be unable to import it."""
    name = getattr(component.function, "__module__", None)
    if name in sys.modules and not _is_library(name):
        cloudpickle.register_pickle_by_value(sys.modules[name])
