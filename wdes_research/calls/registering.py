"""The decorators that register plug-ins, and loading a file of them."""

import importlib.util
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from wdes_research.data.readers import READERS
from wdes_research.errors import PluginError, WdesError, refuse_unknown, unknown
from wdes_research.fitness import FITNESS
from wdes_research.methods import METHODS
from wdes_research.methods.plan import SEARCH
from wdes_research.operators import (
    CROSSOVERS,
    INITIALS,
    LOCAL_SEARCHES,
    MUTATIONS,
    SELECTIONS,
    SURVIVALS,
)
from wdes_research.support.files import PathLike
from wdes_research.support.registry import F
from wdes_research.toolbox.settings import NAMES

FORMS = {"assignment": ("problem", "assignment"), "totals": ("totals", "sizes")}


def register_fitness(
    name: str, on: str = "assignment", *, features: Callable[..., Any] | None = None
) -> Callable[[F], F]:
    """Register `f(problem, assignment) -> float`, where lower is better.

    With `on="totals"` it is `f(totals, sizes)`, of the K x C pixel totals and the K image counts.
    That form is updated incrementally, and compiled where Numba can compile it. With
    `features(problem)`, which gives N x F numbers, the totals are the K x F sums of those.
    """
    if on not in FORMS:
        raise unknown("value of on:", on, FORMS)
    if features is not None and (on != "totals" or not callable(features)):
        raise WdesError('features is a function of the problem, and needs on="totals".')
    return FITNESS.register(name, on=on, arguments=FORMS[on], features=features)


def register_crossover(name: str) -> Callable[[F], F]:
    """Register `f(problem, a, b, rng) -> (a, b)`. The children are repaired afterwards."""
    return CROSSOVERS.register(name)


def register_mutation(name: str) -> Callable[[F], F]:
    """Register `f(problem, genes, rng) -> genes`. The mutant is repaired afterwards."""
    return MUTATIONS.register(name)


def register_selection(name: str) -> Callable[[F], F]:
    """Register `f(scores, k, rng) -> indices`, where lower scores are better."""
    return SELECTIONS.register(name)


def register_initial(name: str) -> Callable[[F], F]:
    """Register `f(problem, rng) -> genes`, for the setting `initial`."""
    return INITIALS.register(name)


def register_local_search(name: str) -> Callable[[F], F]:
    """Register `f(problem, genes, fitness, budget, rng) -> genes`, for `local_search`.

    `fitness(genes)` may be called `budget` times; a call beyond that ends this local search.
    """
    return LOCAL_SEARCHES.register(name)


def register_survival(name: str) -> Callable[[F], F]:
    """Register `f(scores, k, rng) -> indices`, for the setting `survival`.

    `scores` has a row for each parent and offspring, and a column for each objective.
    """
    return SURVIVALS.register(name)


def register_method(
    name: str, *, fitness: Any = None, defaults: Mapping[str, Any] | None = None
) -> Callable[[F], F]:
    """Register `f(problem, fitness, budget, rng) -> genes`.

    `fitness(genes)` may be called `budget` times; a call beyond that ends the method. The option
    `fitness` is its default fitness. `defaults` names the further settings that it takes, such as
    `population`; a method that takes `generations` is ended by those instead.
    """
    own = dict(defaults or {})
    refuse_unknown("setting", own, NAMES)
    return METHODS.register(
        name,
        fitness="lwd" if fitness is None else fitness,
        takes=tuple(dict.fromkeys((*SEARCH, *own))),
        defaults=own,
        capped="generations" not in own,
    )


def register_reader(name: str, detect: Callable[[Path], bool] | None = None) -> Callable[[F], F]:
    """Register `f(path)`, which returns a dataset or a table of counts.

    It reads the sources that `detect(path)` accepts, or those given with `format=name`.
    """
    return READERS.register(name, detect=detect, arguments=("path",))


def load_plugins(path: PathLike) -> None:
    """Run a Python file, so that its plug-ins are registered."""
    path = Path(path)
    spec = importlib.util.spec_from_file_location(f"_wdes_plugin_{path.stem}", path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise WdesError(f"{path} is no Python file. Give the .py file that registers the plug-ins.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        # From the source, since cached bytecode can miss an edit made within the same second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        raise PluginError(f"{path} raised {type(error).__name__}: {error}") from error
