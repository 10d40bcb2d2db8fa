"""A tuning's trials, each raced against the best so far over seeds and datasets, as in irace."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import optuna
import pandas as pd
from optuna.trial import FrozenTrial, TrialState

from wdes_research._utils.cluster import cores
from wdes_research.data.dataset import Dataset
from wdes_research.errors import WdesError
from wdes_research.fitness.specs import FitnessSpec
from wdes_research.request.problem import Problem
from wdes_research.studies.ablation import prepare
from wdes_research.studies.analysis.measures import scored, sign
from wdes_research.studies.analysis.runs import Records
from wdes_research.studies.analysis.study import Study
from wdes_research.studies.design import config_of
from wdes_research.studies.execution import Execution, run_stored
from wdes_research.studies.ranges import Ranges

# A trial is dropped once it is behind the best on average, and Wilcoxon's p for that is below this.
# The level is lenient, since a trial that ties with the best can be lost at little cost.
DROP_BELOW = 0.4
LEAST_RUNS = 3
GUIDED_DRAWS = 5  # if the sampler only repeats earlier trials, random draws take over
RANDOM_DRAWS = 500  # if none of these is new and valid, the space is used up
CLUSTER_BATCH = 8


class Instances:
    """The seeds and datasets on which trials are run, in the same order for all."""

    def __init__(
        self,
        datasets: dict[str, Dataset],
        seeds: list[int],
        metric: str,
        added: tuple[FitnessSpec, ...],
        execution: Execution,
    ) -> None:
        self._datasets = datasets
        self._seeds = seeds
        self._metric = metric
        self._added = added
        self._execution = replace(execution, progress=False)
        self.problems: dict[str, Problem] = {}
        self.length = len(seeds) * len(datasets)

    def values(self, settings: Mapping[str, Any], at_once: bool = False) -> Iterator[Any]:
        """Yield each run's dataset and its metric, where lower is better.

        Runs are made only when they are asked for, as many at a time as there are cores. With
        `at_once`, all are made together.
        """
        design = prepare(self._datasets, [config_of(settings)], self._seeds, self.problems)
        tasks = {task.key: task for task in design.tasks}
        entries = sorted(design.index["runs"], key=lambda entry: self._seeds.index(entry["seed"]))
        if at_once:
            batch_size = len(entries)
        elif self._execution.scheduler is None:
            batch_size = cores(self._execution.jobs)
        else:
            batch_size = CLUSTER_BATCH
        for start in range(0, len(entries), batch_size):
            batch = entries[start : start + batch_size]
            ended = run_stored([tasks[entry["key"]] for entry in batch], None, self._execution)
            # Results are yielded one by one, so that the number of cores cannot change a race.
            for entry in batch:
                record = ended[entry["key"]]
                if record["error"]:
                    raise WdesError(record["error"])
                if any(record["violations"].values()):
                    raise WdesError("A run did not meet the constraints. Raise evaluations.")
                index = {**design.index, "factors": [], "runs": [entry]}
                study = Study(Records(index, ended, design.problems.__getitem__))
                runs = scored(study.score(self._added), self._metric)
                yield entry["dataset"], sign(self._metric) * runs["score"].item()


class Rating:
    """A metric as a ratio to that of the untuned settings. Lower is better."""

    def __init__(self, untuned: list[tuple[str, float]], metric: str) -> None:
        self._untuned_means = self._by_dataset(untuned)
        self._sign = sign(metric)
        if not (np.isfinite(self._untuned_means) & (self._untuned_means != 0)).all():
            raise WdesError(
                f"Trials are rated by their ratio to the untuned {metric}, which is 0 or "
                "undefined. Choose another metric."
            )

    @staticmethod
    def _by_dataset(values: list[tuple[str, float]]) -> pd.Series:
        return pd.DataFrame(values, columns=["dataset", "value"]).groupby("dataset")["value"].mean()

    def __call__(self, values: list[tuple[str, float]]) -> float:
        """The ratio for some runs, each given as its dataset and its value."""
        means = self._by_dataset(values)
        untuned = self._untuned_means[means.index]
        if (self._untuned_means > 0).all() and (len(means) > 1 or self._sign < 0):
            ratios = (means / untuned).clip(1e-6, 1e6)
            return float(np.exp(self._sign * np.log(ratios).mean()))
        # 1 plus the relative change is the ratio too, and also holds where values are negative.
        changes = ((means - untuned) / untuned.abs()).clip(-1e6, 1e6)
        return float(1 + self._sign * changes.mean())


def _sampler_study(trials: list[FrozenTrial]) -> optuna.Study:
    """A copy of the trials for the sampler to learn from.

    A dropped trial counts as complete, with the ratio that it had so far. That ratio is raised
    where it would beat the best complete trial.
    """
    pruner = optuna.pruners.WilcoxonPruner(p_threshold=DROP_BELOW, n_startup_steps=LEAST_RUNS)
    study = optuna.create_study(pruner=pruner)
    complete = [trial.values[0] for trial in trials if trial.state == TrialState.COMPLETE]
    for trial in trials:
        if trial.state == TrialState.PRUNED and complete and "ratio" in trial.user_attrs:
            just_behind_best = np.nextafter(min(complete), np.inf)
            value = max(trial.user_attrs["ratio"], just_behind_best)
            trial = optuna.trial.create_trial(
                params=trial.params, distributions=trial.distributions, value=value
            )
        study.add_trial(trial)
    return study


def propose(
    trials: list[FrozenTrial],
    ranges: Ranges,
    base: Mapping[str, Any],
    check: Callable[[Mapping[str, Any]], Any],
    seed: int,
) -> optuna.Trial | None:
    """A trial whose settings go together and are new; None if there is none.

    Its sampler is seeded by its number, so that resuming changes nothing.
    """
    sampler_seed = int(np.random.SeedSequence([seed, len(trials)]).generate_state(1)[0])
    study = _sampler_study(trials)
    study.sampler = optuna.samplers.TPESampler(seed=sampler_seed, multivariate=True, group=True)
    tried = [trial.params for trial in trials]
    refusal = None
    for draw in range(GUIDED_DRAWS + RANDOM_DRAWS):
        if draw == GUIDED_DRAWS:
            study.sampler = optuna.samplers.RandomSampler(sampler_seed)
        trial = study.ask()
        try:
            ranges.draw(trial, base)
            if trial.params not in tried:
                tried.append(trial.params)
                check(trial.params)
                return trial
        except WdesError as error:
            refusal = error
        study.tell(trial, state=TrialState.FAIL)
    if refusal and not trials:
        raise WdesError(f"No settings in this space go together. {refusal}")
    return None


def race(trial: optuna.Trial, values: Iterator[Any], length: int, rating: Rating) -> FrozenTrial:
    """Run a trial until it ends, fails, or is found to be worse than the best."""
    seen: list[tuple[str, float]] = []
    steps: dict[int, float] = {}
    state = TrialState.COMPLETE
    attributes: dict[str, Any] = {}
    try:
        for step, value in enumerate(values):
            seen.append(value)
            steps[step] = rating([value])
            trial.report(steps[step], step)
            if len(seen) < length and trial.should_prune():
                state = TrialState.PRUNED
                break
        attributes["ratio"] = rating(seen)
    except optuna.TrialPruned:  # by a user's callback
        state = TrialState.PRUNED
    except WdesError as error:
        state = TrialState.FAIL
        attributes["error"] = str(error)
    # A run that failed, or that a callback pruned, gave no value but still counts.
    runs = len(seen) if "ratio" in attributes else len(seen) + 1
    return optuna.trial.create_trial(
        state=state,
        value=attributes.get("ratio"),
        params=trial.params,
        distributions=trial.distributions,
        intermediate_values=steps,
        user_attrs={**attributes, "runs": runs},
    )


def importances(trials: list[FrozenTrial]) -> dict[str, float]:
    """PED-ANOVA's share of each setting. The dropped trials count, by their estimates."""
    evaluator = optuna.importance.PedAnovaImportanceEvaluator()
    try:
        return optuna.importance.get_param_importances(_sampler_study(trials), evaluator=evaluator)
    except ValueError as error:
        raise WdesError(f"There are too few trials for importances: {error}") from error
