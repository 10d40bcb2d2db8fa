"""The decorators that register plug-ins, and loading a file of them."""

import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path

from wdes_research.data.readers import READERS
from wdes_research.errors import PluginError, WdesError, unknown
from wdes_research.fitness.builtin import FITNESS
from wdes_research.methods import METHODS
from wdes_research.operators import CROSSOVERS, MUTATIONS, SELECTIONS
from wdes_research.support.files import PathLike
from wdes_research.support.registry import F

FORMS = {"assignment": ("problem", "assignment"), "totals": ("totals", "sizes")}


def register_fitness(name: str, on: str = "assignment") -> Callable[[F], F]:
    """Register `f(problem, assignment) -> float`, where lower is better.

    With `on="totals"` it is `f(totals, sizes)`, of the K x C pixel totals and the K image counts.
    That form is updated incrementally, and compiled where Numba can compile it.
    """
    if on not in FORMS:
        raise unknown("value of on:", on, FORMS)
    return FITNESS.register(name, on=on, arguments=FORMS[on])


def register_crossover(name: str) -> Callable[[F], F]:
    """Register `f(problem, a, b, rng) -> (a, b)`. The children are repaired afterwards."""
    return CROSSOVERS.register(name)


def register_mutation(name: str) -> Callable[[F], F]:
    """Register `f(problem, genes, rng) -> genes`. The mutant is repaired afterwards."""
    return MUTATIONS.register(name)


def register_selection(name: str) -> Callable[[F], F]:
    """Register `f(scores, k, rng) -> indices`, where lower scores are better."""
    return SELECTIONS.register(name)


def register_method(name: str) -> Callable[[F], F]:
    """Register `f(problem, fitness, budget, rng) -> genes`.

    `fitness(genes)` may be called `budget` times; a call beyond that ends the method.
    """
    return METHODS.register(name)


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
