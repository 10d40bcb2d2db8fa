"""A plug-in's source as a file that a colleague can read, and then run."""

import ast
import inspect
import sys
import textwrap
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any

from wdes_research._utils.fingerprint import is_library


def _text(value: Any) -> str:
    """The source of a function or a class. A notebook keeps only that of a class's methods."""
    with suppress(OSError, TypeError):
        return textwrap.dedent(inspect.getsource(value))
    if not inspect.isclass(value):
        return f"# The source of {value.__name__} is not available.\n"
    lines = [f"class {value.__name__}({', '.join(base.__name__ for base in value.__bases__)}):\n"]
    for name, member in vars(value).items():
        if isinstance(member, FunctionType):
            lines.append(textwrap.indent(_text(member), "    "))
        elif not name.startswith("__"):
            lines.append(f"    {_assignment(name, member)}")
    return "".join(lines)


def _assignment(name: str, value: Any) -> str:
    with suppress(ValueError, SyntaxError, MemoryError):
        ast.literal_eval(repr(value))
        return f"{name} = {value!r}\n"
    return f"# Set {name} here: it was a {type(value).__name__}, which cannot be written down.\n"


def _scope(value: Any) -> dict[str, Any]:
    """What the names in a function or a class stand for."""
    is_class = inspect.isclass(value)
    functions = [
        m for m in (vars(value).values() if is_class else [value]) if isinstance(m, FunctionType)
    ]
    scope = (
        {base.__name__: base for base in value.__bases__ if base is not object} if is_class else {}
    )
    for function in functions:
        scope |= function.__globals__
        with suppress(ValueError):  # a variable that has no value yet
            scope |= inspect.getclosurevars(function).nonlocals
    return scope


def _define(name: str, value: Any, blocks: dict[str, str], opened: set[str]) -> None:
    """Add what defines a name, after all that it needs."""
    if name in opened:
        return
    opened.add(name)
    value = getattr(value, "py_func", value)
    is_code = isinstance(value, FunctionType | type)
    home = getattr(value, "__module__", None) or ""
    title = getattr(value, "__name__", "")
    if isinstance(value, ModuleType):
        blocks[name] = f"import {title}" + (f" as {name}\n" if name != title else "\n")
    elif is_library(home) and getattr(sys.modules.get(home), title, None) is value:
        blocks[name] = f"from {home} import {title}" + (f" as {name}\n" if name != title else "\n")
    elif not is_code:
        blocks[name] = _assignment(name, value)
    elif title == "<lambda>":
        blocks[name] = textwrap.indent(f"Define {name} from this:\n{_text(value)}", "# ")
    else:
        text = _text(value)
        scope = _scope(value)
        with suppress(SyntaxError):
            for node in ast.walk(ast.parse(text)):
                if isinstance(node, ast.Name) and node.id in scope:
                    _define(node.id, scope[node.id], blocks, opened)
        blocks[name] = f"\n\n{text}" + (f"\n\n{name} = {title}\n" if name != title else "")


def source_of(plugins: list[Any]) -> str:
    """Functions and classes, with the imports, helpers and plain values that they name."""
    blocks: dict[str, str] = {}
    opened: set[str] = set()
    for plugin in plugins:
        _define(plugin.__name__, plugin, blocks, opened)
    return "".join(blocks.values())
