"""A method, fitness or operator with its name and parameters: a function, or a class with state."""

import copy
import inspect
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from wdes_research._utils.fingerprint import Code, is_library
from wdes_research.errors import PluginError, WdesError


def ends_a_trial(error: BaseException) -> bool:
    """Whether this is Optuna's way to prune a trial, which must pass through us unchanged."""
    return isinstance(error, getattr(sys.modules.get("optuna"), "TrialPruned", ()))


def _parameter_text(value: Any) -> str:
    """A parameter's value as a label shows it. A long one is left out."""
    if isinstance(value, Component):
        return repr(str(value))
    if isinstance(value, float) and len(repr(value)) > 8:
        return f"{value:.4g}"
    if isinstance(value, tuple) and value and isinstance(value[0], Component):
        value = [str(component) for component in value]
    text = repr(value)
    return text if len(text) <= 40 else "..."


def _is_instance(value: Any) -> bool:
    """Whether a callable is an object with state of its own, as opposed to a function."""
    is_users = not is_library(type(value).__module__)
    return not inspect.isroutine(value) and (is_users or hasattr(value, "setup"))


@dataclass(frozen=True)
class Traits:
    """What is known of a component beside its code. Each kind sets those that concern it."""

    arguments: tuple[str, ...] | None = None  # what it is called with, if not its kind's usual
    nested: str | None = None  # the parameter that lists further components of its own kind

    # An operator
    is_deap: bool = False  # written for DEAP: it takes individuals and draws from `random`
    takes_fitness: bool = False  # its parameter `by` names a fitness
    changes_nothing: bool = False
    may_be_free: bool = False  # its children may need no evaluation
    shuffles_one_start: bool = False  # a population is one split, and slight shuffles of it
    merit: Callable[..., Any] | None = None  # a survival's one score from several objectives

    # A fitness
    on: str | None = None  # "assignment", "totals" or "features"
    features: Callable[..., Any] | None = None  # the rows whose sums over folds are its totals
    distance: str | None = None  # between a fold's features and the dataset's
    weighs_classes: bool = False
    metric: str | None = None  # its label, if it is reported only where it was minimised

    # A fitness or a method
    covers: bool = False  # coverage of the classes outranks the fitness by default

    # A method or a reader
    takes: tuple[str, ...] | None = None  # its settings or options

    # A method
    fitness: Any = "lwd"  # its default
    defaults: Mapping[str, Any] = field(default_factory=dict)  # of its settings
    ignores_fitness: bool = False  # it never looks at the fitness
    front: bool = False  # it needs several objectives
    ends_by_budget: bool | None = None  # the budget ends it, even if `evaluations` is not given

    # A reader
    detect: Any = None
    rank: Any = None


@dataclass(frozen=True)
class Component:
    """A callable with its name, traits and parameters.

    It holds the callable itself, so it can be sent to a worker that has not registered the name.
    """

    kind: str
    name: str
    function: Callable[..., Any]
    builtin: bool = False
    traits: Traits = field(default_factory=Traits)
    parameters: Mapping[str, Any] = field(default_factory=dict)

    def __hash__(self) -> int:
        return hash((self.kind, self.name))  # so that it can be a key among weights

    def __str__(self) -> str:
        settings = ", ".join(
            f"{name}={_parameter_text(self.parameters[name])}" for name in sorted(self.parameters)
        )
        return f"{self.name}({settings})" if settings else self.name

    def __call__(self, *arguments: Any, **more: Any) -> Any:
        if self.builtin:
            return self.function(*arguments, **self.parameters)
        return self.guarded(self.function, *arguments, **self.parameters, **more)

    def __fingerprint__(self) -> Any:
        # A parameter that is given its default value must not change the hash.
        bare = replace(self, parameters={})
        changed = {
            name: value
            for name, value in self.parameters.items()
            if not isinstance(value, str | int | float) or repr(value) != repr(bare.value_of(name))
        }
        code = getattr(self.function, "__code__", None) if self.builtin else Code(self.function)
        traits = self.traits
        form = (traits.on, traits.distance, traits.is_deap)
        return [self.name, code, changed, form, Code(traits.features)]

    def guarded(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
        """Call a part of this component. What a user's code raises is reported under its name."""
        try:
            return function(*arguments, **options)
        except Exception as error:
            if self.builtin or isinstance(error, PluginError) or ends_a_trial(error):
                raise
            if "read-only" in str(error) and not isinstance(error, WdesError):
                raise self.fault("wrote to its input, which is read-only. Copy it first") from error
            raise self.fault(f"raised {type(error).__name__}: {error}") from error

    def start(self, problem: Any = None) -> "Component":
        """The component for one run: a fresh instance of a class, or a copy of an instance."""
        if inspect.isclass(self.function):
            started = replace(self, function=self(), parameters={})
        elif _is_instance(self.function):
            try:
                started = replace(self, function=copy.deepcopy(self.function))
            except TypeError:  # it holds something like a lock, which the copies then share
                started = replace(self, function=copy.copy(self.function))
        else:
            return self
        if problem is not None and hasattr(started.function, "setup"):
            self.guarded(started.function.setup, problem)
        return started

    @property
    def has_update(self) -> bool:
        """Whether it has an `update` method, which is called after each generation."""
        return hasattr(self.function, "update")

    def update(self, state: Any) -> None:
        """Tell a started component how a generation went."""
        method = getattr(self.function, "update", None)
        if method:
            self.guarded(method, state)

    @cached_property
    def plugins(self) -> list["Component"]:
        """Itself if it is a user's, and the users' components among its parameters."""
        nested = [*self.parameters.get(self.traits.nested or "", ()), self.parameters.get("by")]
        inner = [component for component in nested if isinstance(component, Component)]
        within = [plugin for component in inner for plugin in component.plugins]
        return within if self.builtin else [self, *within]

    @cached_property
    def wants_state(self) -> bool:
        """Whether a user's function, or a class's `__call__`, names a parameter `state`."""
        function = self.function.__call__ if inspect.isclass(self.function) else self.function
        try:
            names = inspect.signature(function).parameters
        except ValueError:  # some compiled callables have no signature
            return False
        return "state" in names and "state" not in self.parameters

    def fault(self, what: str) -> PluginError:
        """The error for a broken contract."""
        return PluginError(f"The {self.kind} {self.name!r} {what.rstrip('.')}.")

    def value_of(self, parameter: str) -> Any:
        """A parameter's value, be it given or the default; None if there is no such parameter."""
        known = inspect.signature(self.function).parameters.get(parameter)
        default = None if known is None else known.default
        return self.parameters.get(parameter, default)

    @property
    def summary(self) -> str:
        """The first line of the docstring."""
        return (inspect.getdoc(self.function) or "").partition("\n")[0]
