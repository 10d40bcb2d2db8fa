"""`tune`: searching for good settings with Optuna, and confirming them on fresh seeds."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from wdes_research._utils.files import PathLike, make_folder, unwritable
from wdes_research._utils.fingerprint import Fingerprint, package_digest
from wdes_research._utils.inputs import Guard
from wdes_research._utils.progress import bar
from wdes_research.data.exact import write_table
from wdes_research.data.options import READ_OPTIONS
from wdes_research.errors import WdesError, listing, require, warn, whole_number
from wdes_research.options import PROBLEM_OPTIONS
from wdes_research.request.keywords import StudyKeywords
from wdes_research.results.table import Table
from wdes_research.search.execution import EVALUATIONS
from wdes_research.studies.ablation import named_datasets, run_design, warn_of_notes
from wdes_research.studies.analysis.measures import one_metric
from wdes_research.studies.analysis.tuning import TUNED, UNTUNED, Tuning
from wdes_research.studies.design import (
    applies,
    as_keywords,
    check_key,
    config_of,
    design,
    seed_list,
)
from wdes_research.studies.execution import Execution
from wdes_research.studies.store import Store

if TYPE_CHECKING:
    from wdes_research.studies.race import Instances, Rating
    from wdes_research.studies.ranges import Ranges

OWN_OPTIONS = ("space", "metric", "trials", "seeds", "confirm", "seed")
JOURNAL = "trials.log"
TABLE = "trials.csv"
BUDGETS = ("evaluations", "time_limit", "effort")
FRESH_SEED_GAP = 1000  # the confirmation's seeds start this far beyond the trials'
PROBES = 300  # each setting of a space must apply in at least one of this many random draws
Settings = dict[str, Any]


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


def _with_budget(base: Settings, space: Mapping[str, Any], metric: str) -> Settings:
    """Every trial spends the same, or the tuner would only learn to ask for more."""
    budgets = space.keys() & set(BUDGETS)
    if budgets:
        raise WdesError(
            f"{min(budgets)} is the budget, which all trials share. Take it out of space."
        )
    is_mixed = "local_search" in space or "method" in space
    goes_by_effort = config_of(base).plan.local_search and not is_mixed
    has_budget = goes_by_effort or base.get("time_limit")
    # The area under a curve depends on the cost, so "auc" needs a fixed number of evaluations.
    if base.get("evaluations") or (has_budget and not metric.startswith("auc")):
        return base
    return {**base, "evaluations": EVALUATIONS}


def _keywords(base: Settings, drawn: Settings) -> Settings:
    """A trial's keywords for `split`, less the shared ones that do not apply to what it drew."""
    settings = {**base, **drawn}
    return as_keywords({key: value for key, value in settings.items() if applies(key, settings)})


def _check_folder(out: PathLike, hashes: dict[str, str], guard: Guard) -> None:
    journal = Path(out, JOURNAL)
    table = Path(out, TABLE)
    guard.check(journal)
    guard.check(table)
    if table.exists() and not journal.exists():
        raise WdesError(f"{table} would be overwritten. Give the tuning its own folder.")
    Store(Path(out, "confirmation")).check(hashes, guard)


def _open_study(optuna: Any, out: PathLike | None, identity: Fingerprint) -> Any:
    """Optuna's study, with the stored trials if there are any.

    A trial is added only once it has ended, so a killed process leaves no unfinished one.
    """
    from wdes_research.studies.journal import storage_at

    storage = None if out is None else storage_at(make_folder(out) / JOURNAL)
    name = identity.digest[:24]
    if storage and identity.unseen and name in optuna.get_all_study_names(storage):
        warn(f"The stored trials are made again: {identity.unseen[0]} may have changed.")
        optuna.delete_study(study_name=name, storage=storage)
    return optuna.create_study(study_name=name, storage=storage, load_if_exists=True)


def _finished_trials(study: Any) -> list[Any]:
    """The trials that have ended. If two processes have stored the same trial, it counts once."""
    trials: dict[str, Any] = {}
    for trial in study.get_trials(deepcopy=False):
        if trial.state.is_finished():
            trials.setdefault(repr(sorted(trial.params.items())), trial)
    return list(trials.values())


def _add_trial(
    study: Any,
    ranges: "Ranges",
    base: Settings,
    instances: "Instances",
    rating: "Rating",
    seed: int,
) -> bool:
    """Add a trial to the study. False if the space holds no further one."""
    from wdes_research.studies.race import propose, race

    def keywords(parameters: Mapping[str, Any]) -> Settings:
        return _keywords(base, ranges.settings(parameters))

    trial = propose(_finished_trials(study), ranges, base, keywords, seed)
    if trial is None:
        return False
    ended = race(trial, instances.values(keywords(trial.params)), instances.length, rating)
    if all(other.params != ended.params for other in _finished_trials(study)):
        study.add_trial(ended)
    return True


def _table(trials: list[Any], ranges: "Ranges") -> Table:
    rows = [
        {
            "trial": trial.number,
            **{key: trial.params.get(key) for key in ranges.distributions},
            "ratio": trial.value,
            "runs": trial.user_attrs.get("runs"),
            "state": trial.state.name.lower(),
            "error": trial.user_attrs.get("error"),
        }
        for trial in trials
    ]
    return Table(rows)


def _best_trial(trials: list[Any]) -> Any:
    """The best of the trials that ran on every seed and dataset."""
    complete = [trial for trial in trials if trial.state.name == "COMPLETE"]
    if not complete:
        errors = (trial.user_attrs["error"] for trial in trials if "error" in trial.user_attrs)
        raise WdesError(f"No trial has ended well. {next(errors, 'All were pruned.')}")
    return min(complete, key=lambda trial: trial.value)


def _check_drawn(ranges: "Ranges", base: Settings, optuna: Any) -> None:
    """Refuse a setting that applies nowhere in the space, such as a misspelt parameter."""
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    never_drawn = dict.fromkeys(ranges.distributions)
    refusal = None
    for _ in range(PROBES):
        trial = study.ask()
        try:
            ranges.draw(trial, base)
        except WdesError as error:  # these settings do not go together, but another draw may
            refusal = error
        never_drawn = {key: None for key in never_drawn if key not in trial.params}
        if not never_drawn:
            return
    raise refusal or WdesError(
        f"{listing(never_drawn)} applies to none of the methods, operators and schemes of this "
        "tuning. Check its spelling, or add one that has it to space."
    )


def _check_metric(metric: str, ranges: "Ranges", space: Mapping[str, Any], base: Settings) -> None:
    """Refuse to compare trials by their own fitness if it may differ between them."""
    draws_fitness = any(key.startswith("fitness") for key in ranges.distributions)
    method_sets_fitness = "method" in space and base.get("fitness") is None
    if metric in ("value", "auc") and (draws_fitness or method_sets_fitness):
        raise WdesError(
            f"The trials may differ in their fitness, and each has its own {metric}. Name a "
            "metric, as in 'lwd' or 'auc(lwd)'."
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
    progress: bool | str | None = None,
    **options: Unpack[StudyKeywords],
) -> Tuning:
    """Search for the settings that minimise a metric, at an equal budget.

    Trials race over the seeds and datasets, and one that falls behind the best is dropped. No
    settings are tried twice. This needs the `tune` extra.

    Parameters
    ----------
    data : Dataset, path, or a list or dict of them
        The datasets.
    folds : int, optional
        The number of folds; 5 if no parts are given.
    space : dict
        For each setting, a range `(low, high)`, a list of choices, or a distribution of Optuna's.
        A setting is drawn only where it applies.
    method : str, function or class, default "wdes"
        The way of splitting. `wdes list` shows the names.
    metric : str or function, default "lwd"
        What a trial is judged by, as its ratio to the untuned settings. "auc" favours settings
        that are good at every cost.
    trials : int, default 50
        The number of trials in all, with those already stored. A small space may hold fewer.
    seeds : int or list of int, default 3
        The seeds of each trial. With more than three runs to a trial, racing saves some.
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
    progress : bool or "live", optional
        Whether to show a progress bar. By default one appears after five seconds. In a notebook,
        "live" also draws the curves of the confirmation.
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
    from wdes_research.studies.race import Instances, Rating, importances
    from wdes_research.studies.ranges import Ranges

    execution = Execution(jobs, scheduler, progress)
    reading = {key: value for key, value in options.items() if key in READ_OPTIONS}
    base = {key: value for key, value in options.items() if key not in READ_OPTIONS}
    for key in base:
        check_key(key, OWN_OPTIONS)
    ranges = Ranges(space)
    seeds = seed_list(seeds)
    trials = whole_number("trials", trials, 1)
    seed = whole_number("seed", seed, 0, most=None)
    confirm = whole_number("confirm", confirm, 2)
    name, added_metrics = one_metric(metric, "Tuning")
    _check_metric(name, ranges, space, base)
    base = _with_budget({"folds": folds, "method": method, **base}, space, name)
    datasets = named_datasets(data, reading)
    with _quiet(optuna):
        _check_drawn(ranges, base, optuna)
    instances = Instances(datasets, seeds, name, added_metrics, execution)
    rating = Rating(list(instances.values(base, at_once=True)), name)
    problems = list(instances.problems.values())
    if out is not None:
        guard = Guard(*(problem.data.origin.inputs for problem in problems))
        _check_folder(out, {name: data.hash for name, data in datasets.items()}, guard)
    searched = [config_of(base).plan, ranges.components, repr(ranges.distributions)]
    identity = Fingerprint([package_digest(), problems, searched, name, added_metrics, seeds, seed])
    try:
        with _quiet(optuna):
            study = _open_study(optuna, out, identity)
            remaining = max(0, trials - len(_finished_trials(study)))
            with bar("Trials", remaining, execution.shows_bar) as progress_bar:
                while len(_finished_trials(study)) < trials:
                    if not _add_trial(study, ranges, base, instances, rating, seed):
                        break
                    progress_bar.update()
    except OSError as error:
        if out is None:
            raise
        raise unwritable(Path(out, JOURNAL), error) from error
    ended = _finished_trials(study)
    if len(ended) < trials:
        warn(
            f"No new settings were found in the space after {len(ended)} trials, so it ends there."
        )
    table = _table(ended, ranges)
    if out is not None:
        write_table(Path(out, TABLE), table)
    best = _keywords(base, ranges.settings(_best_trial(ended).params))
    configs, factors = design({}, None, None, {UNTUNED: as_keywords(base), TUNED: best})
    first_fresh_seed = max(seeds) + FRESH_SEED_GAP
    fresh_seeds = list(range(first_fresh_seed, first_fresh_seed + confirm))
    folder = None if out is None else Path(out, "confirmation")
    confirmation = run_design(
        datasets, configs, factors, fresh_seeds, added_metrics, folder, execution
    )
    warn_of_notes(confirmation)

    def importance() -> dict[str, float]:
        with _quiet(optuna):
            return importances(ended)

    kept = {key: value for key, value in best.items() if key not in PROBLEM_OPTIONS or key in space}
    return Tuning(kept, table, confirmation, name, study, importance)
