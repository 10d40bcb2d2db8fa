"""The decorators that register plug-ins, and loading a file of them."""

import importlib.util
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from wdes_research._utils.files import PathLike
from wdes_research._utils.registry import F
from wdes_research.data.readers import READERS
from wdes_research.errors import PluginError, WdesError, refuse_unknown, unknown
from wdes_research.fitness import FITNESS
from wdes_research.fitness.constraints import CONSTRAINTS
from wdes_research.fitness.features import DISTANCES
from wdes_research.methods import METHODS
from wdes_research.operators import (
    CROSSOVERS,
    INITIALS,
    LOCAL_SEARCHES,
    MUTATIONS,
    SELECTIONS,
    SURVIVALS,
)
from wdes_research.search.config import NAMES, SEARCH

FORMS = {"assignment": ("problem", "assignment"), "totals": ("totals", "sizes")}


def register_fitness(
    name: str, on: str = "assignment", *, features: Callable[..., Any] | None = None
) -> Callable[[F], F]:
    """Register `f(problem, assignment) -> float`, where lower is better.

    It may return its terms instead: K numbers, or K x C. The fitness is then their mean, and
    breakdowns and the operators that aim can use it.

    Parameters
    ----------
    name : str
        The name by which settings ask for it. A second use replaces the first.
    on : "assignment" or "totals", default "assignment"
        With "totals" it is `f(totals, sizes)`, of the pixels by fold and class and the folds'
        sizes. That form is compiled where Numba can compile it.
    features : function, optional
        `features(problem)` gives a row of numbers for each image. The totals are then the sums of
        those.

    Returns
    -------
    function
        The decorator. It takes a function or a class, and returns it unchanged.

    Examples
    --------
    >>> @wdes.register_fitness("even_totals", on="totals")
    ... def even_totals(totals, sizes):
    ...     return np.abs(totals - totals.sum(axis=0) / len(sizes)).sum()
    >>> wdes.testing.check_fitness("even_totals")
    """
    if on not in FORMS:
        raise unknown("value of on:", on, FORMS)
    if features is not None and (on != "totals" or not callable(features)):
        raise WdesError('features is a function of the problem, and needs on="totals".')
    return FITNESS.register(name, on=on, arguments=FORMS[on], features=features)


def register_features(name: str, distance: str = "l1") -> Callable[[F], F]:
    """Register `f(problem) -> rows` as a fitness that matches each fold's rows to the dataset's.

    The function is called once, and gives a row of numbers for each image. The fitness then works
    as a built-in does. It is a mean over folds, and nothing is rescaled.

    Parameters
    ----------
    name : str
        The name by which settings ask for it. A second use replaces the first.
    distance : "l1", "l2" or "wasserstein", default "l1"
        "l1" is the mean absolute difference between a fold's mean row and the dataset's. "l2" is
        the Euclidean length of that difference. "wasserstein" is `lwd` on these columns.

    Returns
    -------
    function
        The decorator. It takes a function or a class, and returns it unchanged.

    Examples
    --------
    >>> @wdes.register_features("presence", distance="l1")
    ... def presence(problem):
    ...     return problem.counts > 0
    >>> wdes.testing.check_fitness("presence")
    """
    if distance not in DISTANCES:
        raise unknown("distance", distance, DISTANCES)
    return FITNESS.register(name, on="features", arguments=("problem",), distance=distance)


def register_constraint(name: str) -> Callable[[F], F]:
    """Register `f(problem, assignment) -> violation`, for the setting `constraints`.

    The violation is 0 where the constraint is met, and larger the further a split is from that. A
    split with less violation ranks before any with more, whatever its fitness.

    Parameters
    ----------
    name : str
        The name by which settings ask for it. A second use replaces the first.

    Returns
    -------
    function
        The decorator. It takes a function or a class, and returns it unchanged.

    Examples
    --------
    >>> @wdes.register_constraint("apart")
    ... def apart(problem, assignment):
    ...     return 3 - len(set(assignment[:3]))
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> wdes.split(data, 4, constraints=["apart"], effort=0.01, seed=0).violations
    {'apart': 0.0}
    """
    return CONSTRAINTS.register(name)


def register_crossover(name: str) -> Callable[[F], F]:
    """Register `f(problem, a, b, rng) -> (a, b)`. The children are repaired afterwards.

    Parameters
    ----------
    name : str
        The name by which settings ask for it. A second use replaces the first.

    Returns
    -------
    function
        The decorator. It takes a function or a class, and returns it unchanged.

    Examples
    --------
    >>> @wdes.register_crossover("heads")
    ... def heads(problem, a, b, rng):
    ...     return np.r_[a[:2], b[2:]], np.r_[b[:2], a[2:]]
    >>> wdes.testing.check_crossover("heads")
    """
    return CROSSOVERS.register(name)


def register_mutation(name: str) -> Callable[[F], F]:
    """Register `f(problem, genes, rng) -> genes`. The mutant is repaired afterwards.

    Parameters
    ----------
    name : str
        The name by which settings ask for it. A second use replaces the first.

    Returns
    -------
    function
        The decorator. It takes a function or a class, and returns it unchanged.

    Examples
    --------
    >>> @wdes.register_mutation("roll")
    ... def roll(problem, genes, rng):
    ...     return np.roll(genes, 1)
    >>> wdes.testing.check_mutation("roll")
    """
    return MUTATIONS.register(name)


def register_selection(name: str) -> Callable[[F], F]:
    """Register `f(scores, k, rng) -> indices`, where lower scores are better.

    Parameters
    ----------
    name : str
        The name by which settings ask for it. A second use replaces the first.

    Returns
    -------
    function
        The decorator. It takes a function or a class, and returns it unchanged.

    Examples
    --------
    >>> @wdes.register_selection("top_two")
    ... def top_two(scores, k, rng):
    ...     return rng.choice(np.argsort(scores)[:2], k)
    >>> wdes.testing.check_selection("top_two")
    """
    return SELECTIONS.register(name)


def register_initial(name: str) -> Callable[[F], F]:
    """Register `f(problem, rng) -> genes`, for the setting `initial`.

    Parameters
    ----------
    name : str
        The name by which settings ask for it. A second use replaces the first.

    Returns
    -------
    function
        The decorator. It takes a function or a class, and returns it unchanged.

    Examples
    --------
    >>> @wdes.register_initial("dealt")
    ... def dealt(problem, rng):
    ...     return np.arange(problem.n_units) % problem.n_folds
    >>> wdes.testing.check_initial("dealt")
    """
    return INITIALS.register(name)


def register_local_search(name: str) -> Callable[[F], F]:
    """Register `f(problem, genes, fitness, budget, rng) -> genes`, for `local_search`.

    `fitness(genes)` may be called `budget` times. A call beyond that ends this local search.

    Parameters
    ----------
    name : str
        The name by which settings ask for it. A second use replaces the first.

    Returns
    -------
    function
        The decorator. It takes a function or a class, and returns it unchanged.

    Examples
    --------
    >>> @wdes.register_local_search("one_try")
    ... def one_try(problem, genes, fitness, budget, rng):
    ...     return min(genes, problem.random_genes(rng), key=fitness)
    >>> wdes.testing.check_local_search("one_try")
    """
    return LOCAL_SEARCHES.register(name)


def register_survival(name: str) -> Callable[[F], F]:
    """Register `f(scores, k, rng) -> indices`, for the setting `survival`.

    `scores` has a row for each parent and offspring, and a column for each objective.

    Parameters
    ----------
    name : str
        The name by which settings ask for it. A second use replaces the first.

    Returns
    -------
    function
        The decorator. It takes a function or a class, and returns it unchanged.

    Examples
    --------
    >>> @wdes.register_survival("least_sum")
    ... def least_sum(scores, k, rng):
    ...     return np.argsort(scores.sum(axis=1))[:k]
    >>> wdes.testing.check_survival("least_sum")
    """
    return SURVIVALS.register(name)


def register_method(
    name: str, *, fitness: Any = None, defaults: Mapping[str, Any] | None = None
) -> Callable[[F], F]:
    """Register `f(problem, fitness, budget, rng) -> genes`.

    `fitness(genes)` may be called `budget` times. A call beyond that ends the method.

    Parameters
    ----------
    name : str
        The name by which settings ask for it. A second use replaces the first.
    fitness : str, dict, list or function, optional
        Its default fitness; "lwd" if none is given. With a list, the run keeps a Pareto front.
    defaults : dict, optional
        The further settings that it takes, such as `population`. A method that takes `generations`
        is ended by those.

    Returns
    -------
    function
        The decorator. It takes a function or a class, and returns it unchanged.

    Examples
    --------
    >>> @wdes.register_method("draws")
    ... def draws(problem, fitness, budget, rng):
    ...     return min((problem.random_genes(rng) for _ in range(budget)), key=fitness)
    >>> wdes.testing.check_method("draws")
    """
    settings = dict(defaults or {})
    refuse_unknown("setting", settings, NAMES)
    return METHODS.register(
        name,
        fitness="lwd" if fitness is None else fitness,
        takes=tuple(dict.fromkeys((*SEARCH, *settings))),
        defaults=settings,
        ends_by_budget="generations" not in settings,
    )


def register_reader(name: str, detect: Callable[[Path], bool] | None = None) -> Callable[[F], F]:
    """Register `f(path)`, which returns a dataset or a table of counts.

    Parameters
    ----------
    name : str
        The name for `format`.
    detect : function, optional
        `detect(path)` says whether it reads a source for which no format is named.

    Returns
    -------
    function
        The decorator. It takes a function or a class, and returns it unchanged.

    Examples
    --------
    >>> @wdes.register_reader("numbers", detect=lambda path: path.suffix == ".numbers")
    ... def numbers(path):
    ...     return np.loadtxt(path)
    >>> np.savetxt("a.numbers", [[1, 2], [3, 4]])
    >>> len(wdes.load("a.numbers"))
    2
    """
    return READERS.register(name, detect=detect, arguments=("path",))


def load_plugins(path: PathLike) -> dict[str, Any]:
    """Run a Python file, so that its plug-ins are registered. Returns what it defines."""
    path = Path(path)
    spec = importlib.util.spec_from_file_location(f"_wdes_plugin_{path.stem}", path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise WdesError(f"{path} is no Python file. Give the .py file that registers the plug-ins.")
    module = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = module
    try:
        # The source is compiled anew, as cached bytecode can miss an edit made in the same second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        raise PluginError(f"{path} raised {type(error).__name__}: {error}") from error
    return vars(module)
