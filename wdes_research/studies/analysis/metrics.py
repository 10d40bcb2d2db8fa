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

PROBES = 5  # stored values that a function must reproduce to pass for the one that gave them


def measurer(records: Records, spec: FitnessSpec) -> Callable[[Run, Array], float | None]:
    """A function that gives a fitness of some genes, on a run's problem."""
    goals = {}

    def measure(run: Run, genes: Array) -> float | None:
        problem = records.problem(run.entry)
        if run.entry["problem"] not in goals:
            goals[run.entry["problem"]] = objective(problem, spec)
        return goals[run.entry["problem"]].reported(Profile.of(problem.space, genes))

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
    fresh = scores_of(records, spec, runs[:: 1 + len(runs) // PROBES])
    return all(are_close(stored[key], value) for key, value in fresh.items())


def fitness_named(records: Records, name: str) -> FitnessSpec | None:
    """The function behind a metric. A folder keeps only values, so the name must still fit them."""
    if name in records.fitnesses:
        return records.fitnesses[name]
    try:
        specs = metric_specs(name)
        return specs[0] if len(specs) == 1 and reproduces(records, name, specs[0]) else None
    except WdesError:
        return None


def completed(records: Records) -> Records:
    """With the added metrics measured for the runs that lack them, where that can be done."""
    scores = records.scores
    for name in scores:
        lacking = [run for run in records.lacking(name) if "split" in run.record]
        if lacking and (spec := fitness_named(records, name)):
            scores[name] = scores[name] | scores_of(records, spec, lacking)
    return records.with_index(scores=scores) if scores else records


def with_fitnesses(records: Records) -> Records:
    """With the function behind each added metric, where it can be found."""
    found = {name: fitness_named(records, name) for name in records.scores}
    return replace(records, fitnesses={name: spec for name, spec in found.items() if spec})


def minimised(records: Records, run: Run, metric: str) -> int | None:
    """Which of a run's objectives a metric is, if any. Class weights make `lwd` another thing."""
    names = run.record["objectives"] if run.has_front else [run.names["fitness"]]
    if metric not in names:
        return None
    number = names.index(metric)
    value = run.record["values"][number]
    final = records.scores.get(metric, {}).get(run.key, run.record["metrics"].get(metric, value))
    return number if are_close(final, value) else None


def random_level(records: Records, run: Run, metric: str) -> float | None:
    """A metric's median over random splits of a run's problem."""
    number = 0 if metric == "value" else minimised(records, run, metric)
    if number is not None:
        return float(run.record["references"]["random"][number])
    problem = records.problem(run.entry)
    spec = None if metric in LABELS else fitness_named(records, metric)
    goals = [] if spec is None else [objective(problem, spec)]
    any_split = problem.space.limits.example
    return solution_of(problem, any_split, [], goals).scorecard.random.get(metric)
