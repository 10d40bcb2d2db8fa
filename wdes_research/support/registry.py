"""Named components, and the ways in which a user may ask for one."""

import ast
import functools
import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from importlib.metadata import entry_points
from typing import Any, TypeVar

from wdes_research.errors import PluginError, WdesError, refuse_unknown, unknown, warn
from wdes_research.support.fingerprint import Code

F = TypeVar("F", bound=Callable[..., Any])
ENTRY_POINTS = "wdes_research.plugins"


@dataclass(frozen=True)
class Component:
    """A function with its name and parameters. It travels to workers, which lack our registry."""

    kind: str
    name: str
    function: Callable[..., Any]
    builtin: bool = False
    traits: Mapping[str, Any] = field(default_factory=dict)
    parameters: Mapping[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        shown = {key: repr(self.parameters[key]) for key in sorted(self.parameters)}
        settings = ", ".join(f"{k}={v if len(v) <= 40 else '...'}" for k, v in shown.items())
        return f"{self.name}({settings})" if settings else self.name

    def __call__(self, *arguments: Any) -> Any:
        if self.builtin:
            return self.function(*arguments, **self.parameters)
        try:
            return self.function(*arguments, **self.parameters)
        except Exception as error:
            if "read-only" in str(error):
                raise self.fault("wrote to its input, which is read-only. Copy it first") from error
            raise self.fault(f"raised {type(error).__name__}: {error}") from error

    def __fingerprint__(self) -> Any:
        defaults = replace(self, parameters={})
        changed = {
            name: value
            for name, value in self.parameters.items()
            if not (
                isinstance(value, str | int | float)
                and repr(value) == repr(defaults.value_of(name))
            )
        }
        code = None if self.builtin else Code(self.function)
        return [self.name, code, changed, self.traits.get("on")]

    def fault(self, what: str) -> PluginError:
        """The error for a broken contract."""
        return PluginError(f"The {self.kind} {self.name!r} {what.rstrip('.')}.")

    def value_of(self, parameter: str) -> Any:
        """A parameter's value, be it given or the default; None if there is no such parameter."""
        known = inspect.signature(self.function).parameters.get(parameter)
        return self.parameters.get(parameter, None if known is None else known.default)

    @property
    def summary(self) -> str:
        """The first line of the function's docstring."""
        return (inspect.getdoc(self.function) or "").partition("\n")[0]


@functools.cache
def _load_entry_points() -> None:
    for entry in entry_points(group=ENTRY_POINTS):
        try:
            entry.load()
        except Exception as error:
            warn(f"The plug-in {entry.name!r} ({entry.value}) did not load: {error!r}.")


def _parse(text: str) -> tuple[str, dict[str, Any]]:
    """Take `tournament(size=5)` apart. Only literals are read; nothing is run."""
    match = re.fullmatch(r"\s*([^()]+?)\s*\((.*)\)\s*", text)
    if not match:
        return text.strip(), {}
    try:
        call = ast.parse(f"f({match[2]})", mode="eval").body
        if not isinstance(call, ast.Call) or call.args:
            raise ValueError(text)
        return match[1], {str(k.arg): ast.literal_eval(k.value) for k in call.keywords}
    except (SyntaxError, ValueError) as error:
        raise WdesError(f"Cannot read {text!r}. Write it as name(parameter=value).") from error


class Registry:
    """The components of one kind. `arguments` names what each is called with."""

    def __init__(self, kind: str, *arguments: str) -> None:
        self.kind = kind
        self.arguments = arguments
        self._known: dict[str, Component] = {}

    def builtin(self, name: str, **traits: Any) -> Callable[[F], F]:
        """Decorator for the package's own components."""

        def add(function: F) -> F:
            self._known[name] = Component(self.kind, name, function, True, traits)
            return function

        return add

    def register(self, name: str, **traits: Any) -> Callable[[F], F]:
        """Decorator for a user's component. It replaces an earlier one, but never a built-in."""
        if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]*", name):
            raise WdesError(
                f"A {self.kind} needs a name of letters, digits and underscores, as in "
                f'@register_{self.kind}("mine"), not {name!r}.'
            )
        if name in self._known and self._known[name].builtin:
            raise WdesError(f"The {self.kind} {name!r} is built in. Choose another name.")

        def add(function: F) -> F:
            self._known[name] = Component(self.kind, name, function, False, traits)
            return function

        return add

    def all(self) -> dict[str, Component]:
        """Every component by name, those of installed packages included."""
        _load_entry_points()
        return dict(self._known)

    def resolve(self, spec: Any) -> Component:
        """Accept a name, `"name(size=5)"`, `(name, {...})`, `{"name": ..., ...}` or a callable."""
        parameters: dict[str, Any] = {}
        if isinstance(spec, Mapping) and "name" in spec:
            parameters = dict(spec)
            spec = parameters.pop("name")
        elif isinstance(spec, tuple | list) and len(spec) == 2 and isinstance(spec[1], Mapping):
            spec, parameters = spec[0], dict(spec[1])
        found = self._find(spec)
        component = replace(found, parameters={**found.parameters, **parameters})
        self._check_call(component)
        return component

    def _find(self, spec: Any) -> Component:
        if isinstance(spec, Component):
            return spec
        if isinstance(spec, str):
            name, parameters = _parse(spec)
            if name not in self._known and name not in self.all():
                raise unknown(self.kind, name, self._known)
            return replace(self._known[name], parameters=parameters)
        if isinstance(spec, functools.partial) and not spec.args:
            return replace(self._find(spec.func), parameters=spec.keywords)
        if not callable(spec):
            raise WdesError(
                f"A {self.kind} is a name, a (name, parameters) pair or a function, not {spec!r}."
            )
        if str(getattr(spec, "__module__", "")).startswith("deap."):
            return self._adapted(f"deap.{spec.__name__}")
        for known in self._known.values():
            if known.function is spec:
                return known
        return Component(self.kind, getattr(spec, "__name__", type(spec).__name__), spec)

    def _adapted(self, name: str) -> Component:
        if name not in self._known:
            adapted = ", ".join(known for known in self._known if known.startswith("deap."))
            raise WdesError(
                f"{name} cannot serve as a {self.kind}: an operator must keep genes whole fold "
                f"numbers, keep their count, and favour low scores. These do: {adapted or 'none'}."
            )
        return self._known[name]

    def _check_call(self, component: Component) -> None:
        arguments = component.traits.get("arguments", self.arguments)
        try:
            signature = inspect.signature(component.function)
        except ValueError:  # some compiled callables have none
            return
        own = list(signature.parameters.values())[len(arguments) :]
        if all(p.kind != p.VAR_KEYWORD for p in own):
            refuse_unknown(
                f"parameter of {component.name!r}:", component.parameters, [p.name for p in own]
            )
        try:
            signature.bind(*arguments, **component.parameters)
        except TypeError as error:
            raise component.fault(
                f"must take ({', '.join(arguments)}) and then its own parameters: {error}"
            ) from error
