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


class _BareWordsAsText(ast.NodeTransformer):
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
                keyword.arg: ast.literal_eval(_BareWordsAsText().visit(keyword.value))
                for keyword in call.keywords
                if keyword.arg
            }
            return (parameters, end) if len(parameters) == len(call.keywords) else None
    return None


def _weight(name: str, text: str | None) -> float | None:
    if text is None:
        return None
    try:
        return float(text.strip().removesuffix("%"))
    except ValueError:
        raise WdesError(f"The weight of {name} is {text!r}. Give a number.") from None


def parse_specs(text: str) -> list[Spec]:
    """The specs of a list with commas between them."""
    specs: list[Spec] = []
    position = 0
    while len(text) <= LONGEST:
        name = NAME.match(text, position)
        if not name:
            break
        position = name.end()
        parameters: dict[str, Any] = {}
        if text.startswith("(", position):
            parsed = _parameters(text, position)
            if parsed is None:
                break
            parameters, position = parsed
        end = END.match(text, position)
        if not end:
            break
        weight, comma = end.groups()
        specs.append(Spec(name[1], parameters, _weight(name[1], weight)))
        if not comma:
            return specs
        position = end.end()
    raise WdesError(f"Cannot read {text[:200]!r}. Write it as name(parameter=value).")


def parse_spec(text: str) -> Spec:
    """The spec of one component, without a weight."""
    first, *others = parse_specs(text)
    if others or first.weight is not None:
        raise WdesError(f"Cannot read {text!r}. Give one name, as in name(parameter=value).")
    return first
