"""DEAP's own operators that suit a split. Pass the function, or its name as in "deap.cxUniform".

Each is DEAP's function with defaults and checks for its parameters. `search/adapters.py` calls it
as it calls any operator that was written for DEAP.
"""

from typing import Any

import numpy as np
from deap import tools

from wdes_research._utils.seeds import with_own_random
from wdes_research.errors import number, whole_number
from wdes_research.operators.crossover import CROSSOVERS
from wdes_research.operators.mutation import MUTATIONS
from wdes_research.operators.selection import SELECTIONS
from wdes_research.operators.survival import SURVIVALS, reference_points, strength_and_density

Individuals = list[Any]


@CROSSOVERS.builtin("deap.cxOnePoint", is_deap=True)
def _one_point(a: Any, b: Any) -> Any:
    """DEAP's one-point crossover."""
    return with_own_random(tools.cxOnePoint)(a, b)


@CROSSOVERS.builtin("deap.cxTwoPoint", is_deap=True)
def _two_point(a: Any, b: Any) -> Any:
    """DEAP's two-point crossover."""
    return with_own_random(tools.cxTwoPoint)(a, b)


@CROSSOVERS.builtin("deap.cxUniform", is_deap=True)
def _uniform(a: Any, b: Any, indpb: float = 0.5) -> Any:
    """DEAP's uniform crossover."""
    return with_own_random(tools.cxUniform)(a, b, number("indpb", indpb, 0, 1))


@MUTATIONS.builtin("deap.mutShuffleIndexes", is_deap=True)
def _shuffle(individual: Any, indpb: float = 0.2) -> Any:
    """DEAP's shuffle."""
    return with_own_random(tools.mutShuffleIndexes)(individual, number("indpb", indpb, 0, 1))


@MUTATIONS.builtin("deap.mutUniformInt", is_deap=True)
def _redraw(individual: Any, low: int = 0, up: int | None = None, indpb: float = 0.01) -> Any:
    """DEAP's redrawing of single genes, by default among all folds."""
    last = max(individual)  # no fold is empty
    low = int(number("low", low, 0, last))
    up = int(number("up", last if up is None else up, low, last))
    return with_own_random(tools.mutUniformInt)(individual, low, up, number("indpb", indpb, 0, 1))


@MUTATIONS.builtin("deap.mutInversion", is_deap=True)
def _invert(individual: Any) -> Any:
    """DEAP's reversal of a stretch of genes."""
    return with_own_random(tools.mutInversion)(individual)


@SELECTIONS.builtin("deap.selTournament", is_deap=True)
@SURVIVALS.builtin("deap.selTournament", is_deap=True)
def _tournament(individuals: Individuals, k: int, tournsize: int = 3) -> Any:
    """DEAP's tournament."""
    size = whole_number("tournsize", tournsize, 1)
    return with_own_random(tools.selTournament)(individuals, k, size)


@SELECTIONS.builtin("deap.selBest", is_deap=True)
@SURVIVALS.builtin("deap.selBest", is_deap=True)
def _best(individuals: Individuals, k: int) -> Any:
    """DEAP's choice of the best."""
    return tools.selBest(individuals, k)


@SELECTIONS.builtin("deap.selRandom", is_deap=True)
@SURVIVALS.builtin("deap.selRandom", is_deap=True)
def _random(individuals: Individuals, k: int) -> Any:
    """DEAP's choice at random."""
    return with_own_random(tools.selRandom)(individuals, k)


@SURVIVALS.builtin("deap.selNSGA2", is_deap=True)
def _nsga2(individuals: Individuals, k: int, nd: str = "standard") -> Any:
    """DEAP's NSGA-II."""
    return tools.selNSGA2(individuals, k, nd)


@SURVIVALS.builtin("deap.selNSGA3", is_deap=True)
def _nsga3(individuals: Individuals, k: int, ref_points: Any = None, nd: str = "standard") -> Any:
    """DEAP's NSGA-III, by default with as many reference points as there is room for."""
    if ref_points is None:
        ref_points = reference_points(len(individuals[0].fitness.values), k)
    with np.errstate(divide="ignore", invalid="ignore"):  # a front of one point has no extent
        return with_own_random(tools.selNSGA3)(individuals, k, np.asarray(ref_points), nd)


@SURVIVALS.builtin("deap.selSPEA2", is_deap=True, merit=strength_and_density)
def _spea2(individuals: Individuals, k: int) -> Any:
    """DEAP's SPEA2, whose survivors depend on their order. `spea2` follows the paper."""
    return with_own_random(tools.selSPEA2)(individuals, k)
