"""Methods for several objectives. The run keeps their front, as it does for any method."""

from typing import Any

from wdes_research._utils.arrays import Array, Rng
from wdes_research.methods.directions import sweep_weights
from wdes_research.methods.genetic import evolve
from wdes_research.methods.registry import METHODS
from wdes_research.problem.view import View
from wdes_research.search.config import BUDGET
from wdes_research.search.local_search import FRONT_EFFORT
from wdes_research.search.run import Run

FRONT = {"fitness": ["lwd", "pld"], "covers": True, "front": True}
SWEEP = (*BUDGET, "population", "initial", "local_search", "coverage", "constraints")
BREEDING = ("generations", "crossover_prob", "mutation_prob", "crossover", "mutation", "survival")
CHOOSING = ("selection", "offspring")


def _evolving(survival: str, selection: str) -> dict[str, Any]:
    defaults = {
        "population": 16,
        "selection": selection,
        "crossover": "foldwise",
        "crossover_prob": 0.1,
        "mutation": "move",
        "local_search": True,
        "scheme": "mu_plus_lambda",
        "survival": survival,
    }
    return {**FRONT, "takes": (*SWEEP, *BREEDING, *CHOOSING, "stagnation"), "defaults": defaults}


@METHODS.builtin("nsga2", **_evolving("nsga2", "tournament(size=2)"))
def nsga2(problem: View, fitness: Run, budget: int, rng: Rng) -> Array | None:
    """Several objectives at once: a Pareto front by NSGA-II, and its knee as the split."""
    return evolve(fitness, rng, 14 if fitness.settings.local_search else 200)


@METHODS.builtin("nsga3", **_evolving("nsga3", "random"))
def nsga3(problem: View, fitness: Run, budget: int, rng: Rng) -> Array | None:
    """The same by NSGA-III, which spreads its population along reference directions."""
    return nsga2(problem, fitness, budget, rng)


@METHODS.builtin("spea2", **_evolving("spea2", "tournament(size=2)"))
def spea2(problem: View, fitness: Run, budget: int, rng: Rng) -> Array | None:
    """The same with SPEA2's survival."""
    return nsga2(problem, fitness, budget, rng)


@METHODS.builtin(
    "weighted_sweep", takes=SWEEP, defaults={"population": 12, "local_search": True}, **FRONT
)
def weighted_sweep(problem: View, run: Run, budget: int, rng: Rng) -> Array | None:
    """A front from separate searches on weighted sums, one for each of `population` weights."""
    toolbox = run.toolbox()
    run.log_by_generation()
    found = toolbox.start(1)
    toolbox.evaluate_rows(found)
    run.log(found)
    weights, shares = sweep_weights(len(run.objectives), run.settings.population)
    for blend, share in zip(weights, shares, strict=True):
        if run.stopped:
            break
        single = run.scorer.population(run.tools.new_genes(rng)[None])
        toolbox.improve_row(single, 0, FRONT_EFFORT * share, weights=blend)
        found += single
        run.log(found)
    return run.best
