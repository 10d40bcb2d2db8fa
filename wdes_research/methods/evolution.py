"""The genetic algorithm, and the methods that are configurations of it."""

from deap import tools

from wdes_research.methods.breeding import Breeder
from wdes_research.methods.plan import METHODS, SEARCH
from wdes_research.methods.run import Run
from wdes_research.search.local import Turn
from wdes_research.toolbox.settings import NAMES

ARGUMENTS = ("run",)
# At equal time no population has beaten one individual (experiments/studies/population.toml).
MEMETIC = {
    "population": 1,
    "crossover": "foldwise",
    "mutation": "none",
    "local_search": True,
}
ANNEAL = {"population": 1, "crossover": "none", "mutation": "none", "local_search": True}


def evolve(run: Run, generations: int) -> None:
    """Select, vary, improve, replace. The local search cools once, across all generations."""
    settings, breeder = run.settings, Breeder(run, generations)
    population = breeder.first_population()
    breeder.log(population, [])
    for generation in breeder.each_generation():
        children = breeder.vary(breeder.toolbox.select(population, breeder.litter))
        for n, child in enumerate(children if settings.local_search else ()):
            share = 1 / len(children)
            breeder.improve(child, _turn=Turn.of(generation, breeder.generations, n * share, share))
        offspring = [child.individual for child in children if breeder.score(child.individual)]
        if settings.scheme == "mu_plus_lambda":
            population = tools.selBest(offspring + population, settings.population)
        else:
            population = offspring + tools.selBest(population, settings.population - len(offspring))
        breeder.log(population, children)


@METHODS.builtin(
    "memetic", arguments=ARGUMENTS, takes=NAMES, fitness="balanced", covers=True, defaults=MEMETIC
)
def memetic(run: Run) -> None:
    """The default: the genetic algorithm with a compiled local search."""
    evolve(run, 20)


@METHODS.builtin("wdes", arguments=ARGUMENTS, takes=NAMES)
def wdes(run: Run) -> None:
    """The genetic algorithm of Jami et al., with the paper's settings."""
    evolve(run, 50)


@METHODS.builtin(
    "anneal",
    arguments=ARGUMENTS,
    takes=(*SEARCH, "initial", "stagnation"),
    fitness="balanced",
    covers=True,
    defaults=ANNEAL,
)
def anneal(run: Run) -> None:
    """The local search alone: a control."""
    evolve(run, 20)
