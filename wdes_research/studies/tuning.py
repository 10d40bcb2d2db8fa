"""`tune`."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from wdes_research._utils.cluster import cores
from wdes_research._utils.files import PathLike, make_folder
from wdes_research._utils.fingerprint import Fingerprint, package_digest
from wdes_research._utils.inputs import Guard
from wdes_research._utils.progress import bar
from wdes_research.data.exact import write_table
from wdes_research.data.options import READ_OPTIONS
from wdes_research.errors import WdesError, require, warn, whole_number
from wdes_research.fitness.specs import metric_specs
from wdes_research.options import PROBLEM_OPTIONS
from wdes_research.request.keywords import StudyKeywords
from wdes_research.results.table import Table
from wdes_research.search.execution import EVALUATIONS
from wdes_research.studies.ablation import ablate, named_datasets, prepare
from wdes_research.studies.analysis.measures import scored, sign
from wdes_research.studies.analysis.runs import INDICATORS
from wdes_research.studies.analysis.study import Study
from wdes_research.studies.analysis.tuning import TUNED, UNTUNED, Tuning
from wdes_research.studies.design import check_key, design, seed_list
from wdes_research.studies.ranges import Ranges
from wdes_research.studies.running import run_stored
from wdes_research.studies.store import Store

OWN_OPTIONS = ("space", "metric", "trials", "seeds", "confirm", "seed")
JOURNAL, TABLE = "trials.log", "trials.csv"
BUDGETS = ("evaluations", "time_limit", "effort")


@contextmanager
def _quiet(optuna: Any) -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            yield
    finally:
        optuna.logging.set_verbosity(level)


def _keywords(settings: dict[str, Any]) -> dict[str, Any]:
    """Settings as `split` takes them. A parameter goes with its component, if that has it."""
    levels = {key: value for key, value in settings.items() if "." not in key and value is not None}
    for key in sorted(settings.keys() - levels.keys()):
        head, dot, parameter = key.partition(".")
        if dot:
            plan = design(levels, None, None, None)[0][0].plan
            setting = getattr(plan, head)
            setting = setting[0].items[0][0] if head == "fitness" else setting
            if setting.value_of(parameter) is not None:
                parameters = {**setting.parameters, parameter: settings[key]}
                levels[head] = (setting.name if setting.builtin else setting.function, parameters)
    return levels


def _with_budget(base: dict[str, Any], space: Mapping[str, Any]) -> dict[str, Any]:
    """Every trial spends the same, or the tuner would only learn to ask for more."""
    if budgets := space.keys() & set(BUDGETS):
        raise WdesError(
            f"{min(budgets)} is the budget, which all trials share. Take it out of space."
        )
    settings = design(base, None, None, None)[0][0].plan
    is_mixed = "local_search" in space or "method" in space
    if (
        (settings.local_search and not is_mixed)
        or base.get("time_limit")
        or base.get("evaluations")
    ):
        return base
    return {**base, "evaluations": EVALUATIONS}


def _check_folder(out: PathLike, guard: Guard) -> None:
    journal, table = Path(out, JOURNAL), Path(out, TABLE)
    for path in (journal, table):
        guard.check(path)
    if table.exists() and not journal.exists():
        raise WdesError(f"{table} would be overwritten. Give the tuning its own folder.")


def _open(optuna: Any, out: PathLike | None, identity: Fingerprint) -> Any:
    """The trials that have ended. Each is added in one piece, so a kill leaves no half of one."""
    from wdes_research.studies.journal import storage_at

    storage, name = out and storage_at(make_folder(out) / JOURNAL), identity.digest[:24]
    if storage and identity.unseen and name in optuna.get_all_study_names(storage):
        warn(f"The stored trials are made again: {identity.unseen[0]} may have changed.")
        optuna.delete_study(study_name=name, storage=storage)
    return optuna.create_study(study_name=name, storage=storage, load_if_exists=True)


def _try(optuna: Any, study: Any, ranges: Ranges, seed: int, rate: Callable[[Any], float]) -> Any:
    """One trial. Its sampler is seeded by its number, so that resuming changes nothing."""
    stream = np.random.SeedSequence([seed, len(study.trials)]).generate_state(1)[0]
    study.sampler = optuna.samplers.TPESampler(seed=int(stream), multivariate=True)
    trial, states = study.ask(ranges.distributions), optuna.trial.TrialState
    try:
        return study.tell(trial, rate(ranges.settings(trial.params)))
    except optuna.TrialPruned:
        return study.tell(trial, state=states.PRUNED)
    except WdesError as error:  # settings that do not go together, or a run that failed
        trial.set_user_attr("error", str(error))
        return study.tell(trial, state=states.FAIL)


def _table(trials: list[Any], ranges: Ranges) -> Table:
    return Table(
        {"trial": n, **{key: trial.params.get(key) for key in ranges.distributions}}
        | {
            "ratio": trial.value,
            "state": trial.state.name.lower(),
            "error": trial.user_attrs.get("error"),
        }
        for n, trial in enumerate(trials)
    )


def tune(
    data: Any,
    folds: int | None = None,
    *,
    space: Mapping[str, Any],
    method: Any = "wdes",
    metric: Any = "lwd",
    trials: int = 50,
    seeds: Any = 3,
    confirm: int = 10,
    seed: int = 0,
    out: PathLike | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: bool | None = None,
    **options: Unpack[StudyKeywords],
) -> Tuning:
    """Search for the settings that minimise a metric, at an equal budget.

    This needs the `tune` extra.

    Parameters
    ----------
    data : Dataset, path, or a list or dict of them
        The datasets.
    folds : int, optional
        The number of folds; 5 if no parts are given.
    space : dict
        For each setting, a range `(low, high)` or a list of choices.
    method : str, function or class, default "wdes"
        The way of splitting. `wdes list` shows the names.
    metric : str or function, default "lwd"
        What a trial is judged by, as its ratio to the untuned settings.
    trials : int, default 50
        The number of trials in all, with those already stored.
    seeds : int or list of int, default 3
        The seeds of each trial.
    confirm : int, default 10
        The fresh seeds on which the best and the untuned settings are compared.
    seed : int, default 0
        The sampler's seed.
    out : path, optional
        A folder in which trials are stored, so that a second call resumes.
    jobs : int, optional
        The cores to use; all by default.
    scheduler : str, Client or cluster, optional
        A Dask cluster to run on, in place of `jobs`.
    progress : bool, optional
        Whether to show a progress bar. By default one appears after five seconds.
    **options
        Keywords of `split` that all trials share, such as `evaluations`.

    Returns
    -------
    Tuning
        The best settings, and the trials.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> options = {"evaluations": 100, "trials": 8, "seeds": 1, "confirm": 2, "jobs": 1}
    >>> tuning = wdes.tune(data, 2, space={"population": (4, 20)}, **options)
    >>> 4 <= tuning.best["population"] <= 20
    True
    """
    optuna = require("optuna", "tune", "Tuning")
    if jobs is not None and scheduler is not None:
        raise WdesError("Give either jobs or scheduler, not both.")
    base = {key: value for key, value in options.items() if key not in READ_OPTIONS}
    for key in base:
        check_key(key, OWN_OPTIONS)
    ranges, seeds, trials = (
        Ranges(space, optuna),
        seed_list(seeds),
        whole_number("trials", trials, 1),
    )
    seed, confirm = whole_number("seed", seed, 0, most=None), whole_number("confirm", confirm, 2)
    base = _with_budget({"folds": folds, "method": method, **base}, space)
    datasets = named_datasets(data, {k: value for k, value in options.items() if k in READ_OPTIONS})
    added = () if metric == INDICATORS[0] else metric_specs(metric)
    if len(added) > 1:
        raise WdesError("Tuning follows one metric. Give one, or weigh them as in lwd=1,pld=1.")
    name, problems = str(added[0]) if added else metric, {}  # type: ignore[var-annotated]

    def means(settings: dict[str, Any]) -> pd.Series:
        configs = design(_keywords({**base, **settings}), None, None, None)[0]
        tasks, index, used, doubts = prepare(datasets, configs, seeds, problems)
        records = run_stored(tasks, None, cores(jobs), scheduler, False, doubts)
        runs = Study({**index, "factors": []}, records, used.__getitem__).score(added)
        if len(runs.failures):
            raise WdesError(runs.failures["error"].iloc[0])
        return scored(runs, name).groupby("dataset")["score"].mean() * sign(name)

    untuned = means({})
    if out is not None:
        inputs = [problem.data.origin.inputs for problem in problems.values()]
        _check_folder(out, guard := Guard(*inputs))
        Store(Path(out, "confirmation")).check(
            {k: data.hash for k, data in datasets.items()}, guard
        )
    if not (np.isfinite(untuned) & (untuned > 0)).all():
        raise WdesError(
            f"Trials are rated by their ratio to the untuned {name}, which is not above 0."
        )

    def rate(settings: dict[str, Any]) -> float:
        ratios = (means(settings) / untuned).clip(1e-6, 1e6)
        return float(np.exp(sign(name) * np.log(ratios).mean()))

    plan = design(base, None, None, None)[0][0].plan
    given = [
        list(problems.values()),
        plan,
        ranges.components,
        repr(ranges.distributions),
        added or name,
    ]
    with _quiet(optuna):
        stored, study = (
            _open(optuna, out, Fingerprint([package_digest(), given, seeds, seed])),
            optuna.create_study(),
        )
        study.add_trials(stored.trials)
        waiting = range(len(stored.trials), trials)
        with bar("Trials", len(waiting), progress) as shown:
            for _ in waiting:
                stored.add_trial(_try(optuna, study, ranges, seed, rate))
                shown.update()
    table = _table(ended := study.trials, ranges)
    if out is not None:
        write_table(Path(out, TABLE), table)
    if table["ratio"].isna().all():
        cause = next(iter(table["error"].dropna()), "All were pruned.")
        raise WdesError(f"No trial has ended well. {cause}")
    best = _keywords(
        {**base, **ranges.settings(ended[table["ratio"].astype(float).idxmin()].params)}
    )
    confirmation = ablate(
        datasets,
        seeds=range(max(seeds) + 1000, max(seeds) + 1000 + confirm),
        configs={UNTUNED: _keywords(base), TUNED: best},
        metrics=added,
        out=out and Path(out, "confirmation"),
        jobs=jobs,
        scheduler=scheduler,
        progress=progress,
    )

    def importance() -> dict[str, float]:
        with _quiet(optuna):
            evaluator = optuna.importance.PedAnovaImportanceEvaluator()
            try:
                return dict(optuna.importance.get_param_importances(study, evaluator=evaluator))
            except ValueError as error:
                raise WdesError(f"There are too few trials for importances: {error}") from error

    kept = {k: value for k, value in best.items() if k not in PROBLEM_OPTIONS or k in space}
    return Tuning(kept, table, confirmation, name, importance)
