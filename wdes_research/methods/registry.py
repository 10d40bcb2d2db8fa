"""The methods by name, and the `Config` of one with what a user has given."""

from collections.abc import Mapping
from typing import Any

from wdes_research._utils.component import Component
from wdes_research._utils.registry import Registry
from wdes_research.errors import WdesError, unknown, warn
from wdes_research.fitness.specs import fitness_specs
from wdes_research.search.config import NAMES, Config, takes
from wdes_research.search.execution import EVALUATIONS

METHODS = Registry("method", "problem", "fitness", "budget", "rng")
NEED_A_POPULATION = ("crossover", "crossover_prob", "selection", "elitism", "survival")
SMALL_POPULATION = 4


def _settings(method: Component, given: dict[str, Any]) -> dict[str, Any]:
    """The method's defaults under what was given. An operator that is asked for must get to run."""
    defaults = dict(method.traits.defaults)
    needy = sorted(given.keys() & set(NEED_A_POPULATION))
    if needy and defaults.get("population") == 1 and "population" not in given:
        defaults["population"] = SMALL_POPULATION
        warn(
            f"{needy[0]} needs a population, so {method.name} gets {SMALL_POPULATION} instead of 1."
        )
    if "survival" in given:
        defaults.setdefault("scheme", "mu_plus_lambda")
    if "mutation_prob" in given and defaults.get("mutation") == "none":
        defaults["mutation"] = "swap"
    if given.get("local_search") is False and method.traits.defaults.get("mutation") == "none":
        defaults |= _climbing(given)
    return {**defaults, **given}


def _climbing(given: dict[str, Any]) -> dict[str, Any]:
    """What a method that relies on its local search does without one: swaps, kept if they help."""
    defaults: dict[str, Any] = {"mutation": "swap", "mutation_prob": 1.0}
    if "elitism" not in given:
        defaults["scheme"] = "mu_plus_lambda"
    if "generations" not in given:
        defaults["evaluations"] = EVALUATIONS
    return defaults


def refuse_idle(settings: Config, given: Mapping[str, Any]) -> None:
    """Refuse a setting that another one leaves nothing to do. A study's grid may hold such."""
    breeding = (*NEED_A_POPULATION, "mutation", "mutation_prob", "scheme", "offspring")
    is_alone = settings.population == 1 and settings.n_offspring == 1
    crosses = not settings.crossover.traits.changes_nothing
    mutates = not settings.mutation.traits.changes_nothing
    causes = {
        "generations=0": breeding if settings.generations == 0 else (),
        "a population of 1": ("crossover", "crossover_prob", "selection") if is_alone else (),
        "crossover='none'": ("crossover_prob",) if not crosses else (),
        "mutation='none'": ("mutation_prob",) if not mutates else (),
        "crossover_prob=0": ("crossover",) if settings.crossover_prob == 0 else (),
        "mutation_prob=0": ("mutation",) if settings.mutation_prob == 0 else (),
    }
    for cause, names in causes.items():
        if idle := [name for name in names if given.get(name) not in (None, "none", 0)]:
            raise WdesError(f"{idle[0]} has no effect with {cause}. Change one of them.")


def _check_objectives(config: Config, given: Mapping[str, Any]) -> None:
    method = config.method
    is_front = len(config.fitness) > 1
    if method.traits.front and not is_front:
        raise WdesError(
            f"{method.name} needs two or more objectives, as in fitness=['lwd', 'pld']."
        )
    if is_front and method.builtin and not method.traits.front and "survival" not in given:
        raise WdesError(
            f"The method {method.name!r} minimises one fitness. For several, use method 'nsga2', "
            "or weigh them as in lwd=1,pld=1."
        )
    if method.traits.front and not config.local_search and "mutation" not in takes(method):
        raise WdesError(f"{method.name} is a local search on each weighted sum, so it needs one.")


def configure(method: Any, fitness: Any, given: Mapping[str, Any]) -> Config:
    """Resolve the names, and refuse what the method would ignore."""
    component = METHODS.resolve(method)
    given = {name: value for name, value in given.items() if value is not None}
    if isinstance(given.get("constraints"), list | tuple) and not given["constraints"]:
        del given["constraints"]
    for name in given:
        if name not in NAMES:
            raise unknown("setting", name, NAMES)
        if name not in takes(component):
            raise WdesError(
                f"The method {component.name!r} has no setting {name!r}. It takes "
                f"{', '.join(takes(component))}."
            )
    asked = fitness_specs(component.traits.fitness if fitness is None else fitness)
    config = Config(component, asked, **_settings(component, given))
    _check_objectives(config, given)
    return config
