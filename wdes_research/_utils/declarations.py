"""How an option is declared, and how a call's signature and docstring follow from that."""

import inspect
import re
import textwrap
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, get_type_hints

T = TypeVar("T")
# The actions that an option can have, beside those of argparse.
SWITCH = "switch"  # --x or --no-x
OPTIONAL = "optional"  # like a switch, but a name may follow --x
NO_FLAG = "no flag"  # it is only a keyword in Python


class Option(NamedTuple):
    """What a docstring and `--help` say of an option, and how its flag is read."""

    kind: str
    metavar: str
    text: str
    parse: Callable[[str], Any] = str
    action: str = "store"


def declared(*sections: type) -> dict[str, Option]:
    """The options of some sections of `options.py`, by name."""
    hints = (get_type_hints(section, include_extras=True) for section in sections)
    return {name: hint.__metadata__[0] for section in hints for name, hint in section.items()}


def _entry(name: str, option: Option) -> str:
    text = textwrap.fill(option.text, 96, initial_indent="    ", subsequent_indent="    ")
    return f"{name} : {option.kind}, optional\n{text}\n"


def takes(*sections: type, others: bool = False) -> Callable[[T], T]:
    """Spell out, in a call's signature and docstring, the options that it takes as `**keywords`.

    With `others`, it takes further keywords too.
    """
    options = declared(*sections)

    def spell_out(call: Any) -> Any:
        signature = inspect.signature(call)
        *named, rest = signature.parameters.values()
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None)
            for name in options
            if name not in signature.parameters
        ]
        parameters = named + added
        if others:
            parameters.append(rest)
        call.__signature__ = signature.replace(parameters=parameters)
        entries = "".join(_entry(name, option) for name, option in options.items())
        # They go before `**keywords`, or else at the end of the parameters.
        end = r"^(?=\*\*|\n(Returns|Examples)\n)"
        call.__doc__ = re.sub(end, entries, inspect.getdoc(call) or "", count=1, flags=re.M)
        return call

    return spell_out


def given(options: Any, names: Any) -> dict[str, Any]:
    """Those of some options that have one of these names, and a value."""
    return {name: value for name, value in options.items() if name in names and value is not None}
