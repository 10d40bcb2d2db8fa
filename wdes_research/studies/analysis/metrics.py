"""Metrics that are added to a study: any fitness, measured on the stored splits."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from wdes_research._utils.arrays import Array
from wdes_research.errors import WdesError
from wdes_research.fitness.objective import objective
from wdes_research.fitness.specs import FitnessSpec, metric_specs
from wdes_research.problem.profile import LABELS, Profile
from wdes_research.results.result import solution_of
from wdes_research.studies.analysis.encoding import unpack
from wdes_research.studies.analysis.runs import Records, Run, Scores

PROBES = 5  # a function is taken for a stored metric's if it reproduces about this many values


def measurer(records: Records, spec: FitnessSpec) -> Callable[[Run, Array], float | None]:
    """A function that gives a fitness of some genes, on a run's problem."""
    objectives = {}

    def measure(run: Run, genes: Array) -> float | None:
        problem = records.problem(run.entry)
        key = run.entry["problem"]
        if key not in objectives:
            objectives[key] = objective(problem, spec)
        return objectives[key].reported(Profile.of(problem.space, genes))

    return measure


def scores_of(records: Records, spec: FitnessSpec, runs: Iterable[Run]) -> Scores:
    """A fitness of those runs whose split is known."""
    measure = measurer(records, spec)
    return {
        run.key: measure(run, unpack(run.record["split"])) for run in runs if "split" in run.record
    }


def are_close(first: float | None, second: float | None) -> bool:
    """Whether two values of a metric are the same but for rounding, or are both undefined."""
    values = np.array([first, second], float)
    return bool(np.isclose(values[0], values[1], rtol=1e-6, atol=0, equal_nan=True))


def reproduces(records: Records, name: str, spec: FitnessSpec) -> bool:
    """Whether a fitness gives the values that are stored under a metric's name."""
    stored = records.scores.get(name, {})
    runs = [run for run in records.good if run.key in stored]
    step = 1 + len(runs) // PROBES
    fresh = scores_of(records, spec, runs[::step])
    return all(are_close(stored[key], value) for key, value in fresh.items())


def fitness_named(records: Records, name: str) -> FitnessSpec | None:
    """The function of an added metric, or None if it cannot be found.

    A folder keeps only a metric's name and values. A function of that name counts only if it still
    gives those values.
    """
    if name in records.fitnesses:
        return records.fitnesses[name]
    try:
        specs = metric_specs(name)
        return specs[0] if len(specs) == 1 and reproduces(records, name, specs[0]) else None
    except WdesError:
        return None


def completed(records: Records) -> Records:
    """The same runs, with the added metrics measured wherever they are lacking and can be."""
    scores = records.scores
    for name in scores:
        lacking = [run for run in records.lacking(name) if "split" in run.record]
        spec = fitness_named(records, name) if lacking else None
        if spec:
            scores[name] = scores[name] | scores_of(records, spec, lacking)
    return records.with_index(scores=scores) if scores else records


def with_fitnesses(records: Records) -> Records:
    """The same runs, with the function of each added metric that can be found."""
    found = {name: fitness_named(records, name) for name in records.scores}
    return replace(records, fitnesses={name: spec for name, spec in found.items() if spec})


def minimised(records: Records, run: Run, metric: str) -> int | None:
    """The position of a metric among a run's objectives, or None if the run did not minimise it.

    The name is not enough: with class weights, the objective `lwd` differs from the metric `lwd`.
    """
    names = run.record["objectives"] if run.has_front else [run.names["fitness"]]
    if metric not in names:
        return None
    position = names.index(metric)
    value = run.record["values"][position]
    recorded = run.record["metrics"].get(metric, value)
    final = records.scores.get(metric, {}).get(run.key, recorded)
    return position if are_close(final, value) else None


def random_level(records: Records, run: Run, metric: str) -> float | None:
    """A metric's median over random splits of a run's problem."""
    position = 0 if metric == "value" else minimised(records, run, metric)
    if position is not None:
        return float(run.record["references"]["random"][position])
    problem = records.problem(run.entry)
    spec = None if metric in LABELS else fitness_named(records, metric)
    objectives = [] if spec is None else [objective(problem, spec)]
    any_split = problem.space.limits.example
    return solution_of(problem, any_split, [], objectives).scorecard.random.get(metric)
