"""Named components, and the ways in which a user may ask for one."""

import functools
import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from importlib.metadata import entry_points
from typing import Any, TypeVar, cast

from wdes_research._utils.component import Component, Traits
from wdes_research._utils.specs import parse_spec
from wdes_research.errors import WdesError, refuse_unknown, unknown, warn

F = TypeVar("F", bound=Callable[..., Any])
ENTRY_POINTS = "wdes_research.plugins"


@functools.cache
def _load_entry_points() -> None:
    for entry in entry_points(group=ENTRY_POINTS):
        try:
            entry.load()
        except Exception as error:
            warn(f"The plug-in {entry.name!r} ({entry.value}) did not load: {error!r}.")


def _is_pair(spec: Any) -> bool:
    """Whether a spec has the form `(name, parameters)`."""
    return isinstance(spec, tuple | list) and len(spec) == 2 and isinstance(spec[1], Mapping)


class Registry:
    """The components of one kind. `arguments` names what a user's function is called with.

    `builtin` names the arguments of ours, if they differ, and `deap` those of a function that was
    written for DEAP, if the kind has such. `aimed_by` is the registry of the fitness functions that
    a parameter `by` can name.
    """

    def __init__(
        self,
        kind: str,
        *arguments: str,
        builtin: tuple[str, ...] = (),
        deap: tuple[str, ...] = (),
        gets_state: bool = False,
        aimed_by: "Registry | None" = None,
    ) -> None:
        self.kind = kind
        self.arguments = arguments
        self._builtin_arguments = builtin or arguments
        self._deap_arguments = deap
        self._gets_state = gets_state
        self._aimed_by = aimed_by
        self._known: dict[str, Component] = {}

    def builtin(self, name: str, **traits: Any) -> Callable[[F], F]:
        """Decorator for the package's own components."""

        def add(function: F) -> F:
            self._known[name] = Component(self.kind, name, function, True, Traits(**traits))
            return function

        return add

    def register(self, name: str, **traits: Any) -> Callable[[F], F]:
        """Decorator for a user's component. It replaces an earlier one, but never a built-in."""
        if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]*", name):
            raise WdesError(
                f"A {self.kind} needs a name of letters, digits and underscores, as in "
                f'@register_{self.kind.replace(" ", "_")}("mine"), not {name!r}.'
            )
        if name in self._known and self._known[name].builtin:
            raise WdesError(f"The {self.kind} {name!r} is built in. Choose another name.")

        def add(function: F) -> F:
            if isinstance(function, Component):  # what from_deap or score_spread returns
                self._known[name] = replace(function, kind=self.kind, name=name)
            else:
                self._known[name] = Component(self.kind, name, function, False, Traits(**traits))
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
        elif _is_pair(spec):
            parameters = dict(spec[1])
            spec = spec[0]
        registered = self._find(spec)
        if registered.builtin and not parameters and not registered.parameters:
            return registered
        component = replace(registered, parameters={**registered.parameters, **parameters})
        self._check_call(component)
        return replace(component, parameters=self._resolved_parameters(component))

    def _resolved_parameters(self, component: Component) -> dict[str, Any]:
        """Parameters that name other components are resolved now, as a worker lacks the names."""
        parameters = dict(component.parameters)
        key = component.traits.nested
        if key is not None and key in parameters:
            given = parameters[key]
            listed = given if isinstance(given, list | tuple) else [given]
            parameters[key] = tuple(map(self.resolve, listed))
        if self._aimed_by and component.traits.takes_fitness and "by" in parameters:
            fitness = self._aimed_by.resolve(parameters["by"])
            if not fitness.builtin:
                parameters["by"] = fitness
        return parameters

    def is_component_spec(self, spec: Any) -> bool:
        """Whether a value that could also be a path or data stands for one of these components."""
        if _is_pair(spec):
            spec = spec[0]
        elif isinstance(spec, Mapping):
            spec = spec.get("name")
        if isinstance(spec, str):
            name = spec.partition("(")[0].strip()
            return name in self.all()
        return callable(spec)

    def _find(self, spec: Any) -> Component:
        if isinstance(spec, Component):
            return replace(spec, kind=self.kind) if spec.traits.is_deap else spec
        if isinstance(spec, str):
            name, parameters, _ = parse_spec(spec)
            if name not in self._known and name not in self.all():
                raise unknown(self.kind, name, self._known)
            known = self._known[name]
            return replace(known, parameters={**known.parameters, **parameters})
        if isinstance(spec, functools.partial) and not spec.args:
            return replace(self._find(spec.func), parameters=spec.keywords)
        if not callable(spec):
            raise WdesError(
                f"A {self.kind} is a name, a (name, parameters) pair, a function or a class, "
                f"not {spec!r}."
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
                f"{name} cannot serve as a {self.kind} by itself. These do: {adapted or 'none'}. "
                "Pass any other through wdes.from_deap. It must keep genes whole fold numbers, "
                "keep their count, and favour low scores."
            )
        return self._known[name]

    def _check_call(self, component: Component) -> None:
        """Refuse a component that cannot be called with its kind's arguments and its parameters.

        A function takes the arguments and then the parameters. A class takes the parameters when
        it is created, and the arguments when its instance is called.
        """
        function = component.function
        usual = self._builtin_arguments if component.builtin else self.arguments
        arguments = component.traits.arguments or usual
        if component.traits.is_deap:
            if not self._deap_arguments:
                raise WdesError(
                    "from_deap adapts a crossover, a mutation, a selection or a survival, and not "
                    f"a {self.kind}. See register_{self.kind.replace(' ', '_')}."
                )
            arguments = self._deap_arguments
        elif self._deap_arguments and not component.builtin:
            self._refuse_deap_signature(component)
        state = {"state": None} if self._gets_state and component.wants_state else {}
        is_callable_class = inspect.isclass(function) and any(
            "__call__" in vars(base) for base in function.__mro__
        )
        if is_callable_class:
            method = cast(Any, function).__call__
            _check_signature(replace(component, parameters=state), method, ("self", *arguments))
            _check_signature(component, function, ())
        elif inspect.isclass(function) and not component.builtin:
            raise component.fault(f"must have a method __call__(self, {', '.join(arguments)})")
        else:
            with_state = replace(component, parameters={**component.parameters, **state})
            _check_signature(with_state, function, arguments)

    def _refuse_deap_signature(self, component: Component) -> None:
        """DEAP's operators take individuals first, and never a generator."""
        function: Any = component.function
        is_class = inspect.isclass(function)
        try:
            signature = inspect.signature(function.__call__ if is_class else function)
        except ValueError:  # some compiled callables have none
            return
        parameters = list(signature.parameters.values())
        if is_class:
            parameters = parameters[1:]  # without `self`
        names = [parameter.name for parameter in parameters]
        takes_any = any(parameter.kind == parameter.VAR_POSITIONAL for parameter in parameters)
        if takes_any or not names or set(names) & {"problem", "scores", "rng"}:
            return
        is_short = len(self._deap_arguments) <= len(names) < len(self.arguments)
        if is_short or names[0].startswith(("ind", "pop")):
            own = parameters[len(self._deap_arguments) :]
            needed = "".join(f", {one.name}=..." for one in own if one.default is one.empty)
            raise component.fault(
                f"must take ({', '.join(self.arguments)}), but takes ({', '.join(names)}). If it "
                f"was written for DEAP, pass wdes.from_deap({component.name}{needed})"
            )


def _check_signature(
    component: Component, function: Callable[..., Any], arguments: tuple[str, ...]
) -> None:
    """Refuse a function that does not take these arguments and the component's parameters."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # some compiled callables have none
        return
    further = list(signature.parameters.values())[len(arguments) :]
    if all(parameter.kind != parameter.VAR_KEYWORD for parameter in further):
        names = [parameter.name for parameter in further]
        refuse_unknown(f"parameter of {component.name!r}:", component.parameters, names)
    try:
        signature.bind(*arguments, **component.parameters)
    except TypeError as error:
        first = f"({', '.join(arguments)}) and then " if arguments else ""
        raise component.fault(f"must take {first}its own parameters: {error}") from error
    if arguments and not component.builtin and not component.traits.is_deap:
        names = list(signature.parameters)[: len(arguments)]
        _warn_of_names(component, names, arguments)


def _warn_of_names(component: Component, names: list[str], arguments: tuple[str, ...]) -> None:
    """Warn if the names that a user gave the arguments suggest that others were expected."""
    called = f"The {component.kind} {component.name!r} is called with ({', '.join(arguments)})"
    if any(
        name in arguments and name != arguments[position] for position, name in enumerate(names)
    ):
        warn(f"{called}, but takes ({', '.join(names)}). Check their order.")
    elif names[0] == "totals" and arguments[0] != "totals":
        warn(f'{called}. To give it the totals, register it with on="totals".')
