"""A plug-in's source as a file that a colleague can read, and then run."""

import ast
import inspect
import sys
import textwrap
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any

from wdes_research._utils.fingerprint import is_library


def _source_text(value: Any) -> str:
    """The source of a function or a class. A notebook keeps only that of a class's methods."""
    with suppress(OSError, TypeError):
        return textwrap.dedent(inspect.getsource(value))
    if not inspect.isclass(value):
        return f"# The source of {value.__name__} is not available.\n"
    bases = ", ".join(base.__name__ for base in value.__bases__)
    lines = [f"class {value.__name__}({bases}):\n"]
    for name, member in vars(value).items():
        if isinstance(member, FunctionType):
            lines.append(textwrap.indent(_source_text(member), "    "))
        elif not name.startswith("__"):
            lines.append(f"    {_assignment(name, member)}")
    return "".join(lines)


def _assignment(name: str, value: Any) -> str:
    """A line that sets a name to a value, or a comment if the value is no literal."""
    with suppress(ValueError, SyntaxError, MemoryError):
        ast.literal_eval(repr(value))
        return f"{name} = {value!r}\n"
    return f"# Set {name} here: it was a {type(value).__name__}, which cannot be written down.\n"


def _scope(value: Any) -> dict[str, Any]:
    """What the names in a function or a class stand for."""
    scope: dict[str, Any] = {}
    members = [value]
    if inspect.isclass(value):
        scope = {base.__name__: base for base in value.__bases__ if base is not object}
        members = list(vars(value).values())
    functions = [member for member in members if isinstance(member, FunctionType)]
    for function in functions:
        scope |= function.__globals__
        with suppress(ValueError):  # a variable that has no value yet
            scope |= inspect.getclosurevars(function).nonlocals
    return scope


def _define(name: str, value: Any, blocks: dict[str, str], visited: set[str]) -> None:
    """Add the definition of a name to `blocks`, after the definitions that it depends on."""
    if name in visited:
        return
    visited.add(name)
    value = getattr(value, "py_func", value)
    is_code = isinstance(value, FunctionType | type)
    module = getattr(value, "__module__", None) or ""
    own_name = getattr(value, "__name__", "")
    alias = f" as {name}" if name != own_name else ""
    if isinstance(value, ModuleType):
        blocks[name] = f"import {own_name}{alias}\n"
    elif is_library(module) and getattr(sys.modules.get(module), own_name, None) is value:
        blocks[name] = f"from {module} import {own_name}{alias}\n"
    elif not is_code:
        blocks[name] = _assignment(name, value)
    elif own_name == "<lambda>":
        blocks[name] = textwrap.indent(f"Define {name} from this:\n{_source_text(value)}", "# ")
    else:
        text = _source_text(value)
        scope = _scope(value)
        with suppress(SyntaxError):
            for node in ast.walk(ast.parse(text)):
                if isinstance(node, ast.Name) and node.id in scope:
                    _define(node.id, scope[node.id], blocks, visited)
        blocks[name] = f"\n\n{text}"
        if name != own_name:
            blocks[name] += f"\n\n{name} = {own_name}\n"


def source_of(plugins: list[Any]) -> str:
    """Functions and classes, with the imports, helpers and plain values that they name."""
    blocks: dict[str, str] = {}
    visited: set[str] = set()
    for plugin in plugins:
        _define(plugin.__name__, plugin, blocks, visited)
    return "".join(blocks.values())
