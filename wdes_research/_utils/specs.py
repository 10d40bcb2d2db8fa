"""The one parser for components given as text: `balanced(relative=2)=1,pld=0.5`."""

import ast
import re
import warnings
from contextlib import suppress
from typing import Any, NamedTuple

from wdes_research.errors import WdesError

NAME = re.compile(r"\s*([^(),=]*[^(),=\s])\s*")
END = re.compile(r"\s*(?:=([^,]*))?(,|\Z)")
LONGEST = 10_000


class Spec(NamedTuple):
    """A name, with its parameters and, in a weighted sum, its weight."""

    name: str
    parameters: dict[str, Any]
    weight: float | None


class _Words(ast.NodeTransformer):
    """A shell eats quotes, so a bare word is taken as text."""

    def visit_Name(self, node: ast.Name) -> ast.Constant:
        return ast.Constant(node.id)


def _parameters(text: str, start: int) -> tuple[dict[str, Any], int] | None:
    """The keywords in the brackets that open at `start`, and their end. Nothing is run."""
    for closing in re.finditer(r"\)", text[start:]):
        end = start + closing.end()
        # A bracket inside text or a tuple does not parse, and the next one is tried.
        with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            with warnings.catch_warnings(action="ignore"):
                call = ast.parse("f" + text[start:end], mode="eval").body
            if not isinstance(call, ast.Call) or call.args or not isinstance(call.func, ast.Name):
                return None
            parameters = {
                k.arg: ast.literal_eval(_Words().visit(k.value)) for k in call.keywords if k.arg
            }
            return (parameters, end) if len(parameters) == len(call.keywords) else None
    return None


def parse_specs(text: str) -> list[Spec]:
    """The specs of a list with commas between them."""
    specs: list[Spec] = []
    at = 0
    while len(text) <= LONGEST and (name := NAME.match(text, at)):
        spelt = (
            _parameters(text, name.end()) if text.startswith("(", name.end()) else ({}, name.end())
        )
        if spelt is None or not (end := END.match(text, spelt[1])):
            break
        try:
            weight = None if end[1] is None else float(end[1].strip().removesuffix("%"))
        except ValueError:
            raise WdesError(f"The weight of {name[1]} is {end[1]!r}. Give a number.") from None
        specs.append(Spec(name[1], spelt[0], weight))
        if not end[2]:
            return specs
        at = end.end()
    raise WdesError(f"Cannot read {text[:200]!r}. Write it as name(parameter=value).")


def parse_spec(text: str) -> Spec:
    """The spec of one component, without a weight."""
    first, *others = parse_specs(text)
    if others or first.weight is not None:
        raise WdesError(f"Cannot read {text!r}. Give one name, as in name(parameter=value).")
    return first
