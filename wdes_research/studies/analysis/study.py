"""`Study`: the tables of an ablation, and their analysis."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from wdes_research._utils.files import PathLike
from wdes_research.data.splits.stored import read_partition
from wdes_research.errors import WdesError, listing, number, positive, refuse_unknown, unknown, warn
from wdes_research.fitness.specs import FitnessSpec, metric_specs
from wdes_research.problem.profile import LABELS
from wdes_research.results import wording
from wdes_research.results.result import References, Result, Solution, solution_of
from wdes_research.results.table import Table, format_number
from wdes_research.studies.analysis import comparison, measures
from wdes_research.studies.analysis import runs as tables
from wdes_research.studies.analysis.anova import anova
from wdes_research.studies.analysis.caveats import caveats, cut_at, unequal_costs
from wdes_research.studies.analysis.courses import AUC
from wdes_research.studies.analysis.effects import effects
from wdes_research.studies.analysis.encoding import unpack
from wdes_research.studies.analysis.factors import factor_named
from wdes_research.studies.analysis.friedman import Friedman, friedman
from wdes_research.studies.analysis.indicators import add_indicators
from wdes_research.studies.analysis.ioh import write_ioh
from wdes_research.studies.analysis.metrics import scores_of
from wdes_research.studies.analysis.paper import paper_table, too_few_seeds
from wdes_research.studies.analysis.runs import NO_SPLITS, Records, Run
from wdes_research.studies.analysis.snapshots import refuse_unknown_values, snapshot, why_unknown
from wdes_research.studies.analysis.tables import StudyTable, labelled
from wdes_research.studies.analysis.targets import time_to_target
from wdes_research.studies.analysis.union import union
from wdes_research.studies.analysis.words import renamed


class Study(wording.Summarised):
    """Runs of several configurations, each scored on every metric. `ablate` returns one.

    Every analysis takes a `metric`. That is a numeric column of `runs`, your own too; a column of
    the histories, which stands for its last value; or "auc", the mean of the fitness over the
    budget as a share of a random split's ("auc(pld)" for another metric). Lower is better, but
    for the hypervolume. `first + second` is a study of the runs of both.

    Attributes
    ----------
    runs : DataFrame
        A row for each dataset, configuration and seed.
    fronts : DataFrame
        A row for each point of each run's Pareto front.
    factors : list of str
        The settings that were varied.
    metrics : list of str
        The usual metrics, and those that were added.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> configs = {"chance": {"method": "best_of_random"}, "paper": {"method": "wdes"}}
    >>> study = wdes.ablate(data, 2, configs=configs, evaluations=200, seeds=3, jobs=1)
    >>> study.score("js").compare("js")["config"].tolist()
    ['chance', 'paper']
    """

    runs: Table
    fronts: Table
    factors: list[str]
    metrics: list[str]

    def __init__(self, records: Records) -> None:
        self.records = records
        self.runs = tables.run_table(records)
        self.fronts = tables.front_table(records)
        self.factors = records.index["factors"]
        self.metrics = [*LABELS, *records.scores]
        self._reference_fronts = add_indicators(self.runs, records)
        self._own_columns = {*self.runs.columns, *tables.INDICATORS}

    @cached_property
    def histories(self) -> Table:
        """A row for each run and generation."""
        return tables.history_table(self.records)

    @property
    def references(self) -> dict[tuple[str, str], References]:
        """By dataset and configuration: the objectives of random splits, IPS and the bound."""
        return {
            (run.names["dataset"], run.names["config"]): run.record["references"]
            for run in self.records.good
        }

    @property
    def notes(self) -> list[str]:
        """What a reader of the comparisons must know."""
        return caveats(self.records, self.runs)

    @property
    def added_columns(self) -> list[str]:
        """The columns that the user has put into `runs`."""
        return [name for name in self.runs.columns if name not in self._own_columns]

    def __add__(self, other: "Study") -> "Study":
        if not isinstance(other, Study):
            return NotImplemented
        return _derived(union(self.records, other.records), self, other)

    def __radd__(self, other: Any) -> "Study":
        return self if isinstance(other, int) and other == 0 else NotImplemented  # for `sum`

    def at(self, cost: float) -> "Study":
        """Go back to an earlier cost, with no new search.

        Each run has the split that was its best then, or the front of its last whole generation.
        A search that plans for its budget, as annealing does, may do better if it is given only
        this much. What the stored runs cannot tell is refused.

        Parameters
        ----------
        cost : float
            In evaluations. A run that had ended by then stays as it is.

        Returns
        -------
        Study
            The runs as they stood.
        """
        records = snapshot(self.records, positive("cost", cost))
        # The user's columns describe the runs as they ended, so they are not carried over.
        final = [*self.records.index.get("final_columns", ()), *self.added_columns]
        return Study(records.with_index(final_columns=final))

    def rename(self, words: Mapping[Any, str]) -> "Study":
        """Choose the words of a paper, for all tables and plots.

        Arguments may still use the old names, and `runs` keeps those of its factors and metrics.

        Parameters
        ----------
        words : dict
            A new name for any configuration, method, factor, level, dataset or metric. What lies
            between two `$` in a new name is typeset as a formula.

        Returns
        -------
        Study
            The same runs.
        """
        columns = [*self.runs.columns, *measures.history_columns(self), "auc"]
        return _derived(renamed(self.records, words, columns), self)

    def score(self, fitness: Any) -> "Study":
        """Add a metric to every run, from the stored splits. A study's folder keeps the values.

        Parameters
        ----------
        fitness : str, function or list
            Any fitness, or several; or "auc", to see it in `runs`.

        Returns
        -------
        Study
            This study.
        """
        if isinstance(fitness, str) and AUC.fullmatch(fitness):
            self.runs[fitness] = measures.values_of(self, fitness)
            self._own_columns.add(fitness)
            return self
        for spec in metric_specs(fitness):
            if str(spec) not in LABELS:
                self._add_metric(spec)
        self._reference_fronts = add_indicators(self.runs, self.records)
        return self

    def _add_metric(self, spec: FitnessSpec) -> None:
        name = str(spec)
        records = self.records
        if (name in self.runs and name not in self.metrics) or name in measures.OTHER_MEASURES:
            raise WdesError(f"A study has a column {name!r}. Give the fitness another name.")
        for run in records.good:
            _check_split(run)
        scores = scores_of(records, spec, records.good)
        if name not in self.runs:
            after_last_metric = self.runs.columns.get_loc(self.metrics[-1]) + 1
            self.runs.insert(after_last_metric, name, np.nan)
        self.runs[name] = pd.Series([scores.get(run.key) for run in records.ended], dtype=float)
        self.metrics = list(dict.fromkeys([*self.metrics, name]))
        self._own_columns.add(name)
        records = records.with_index(scores={**records.scores, name: scores})
        self.records = replace(records, fitnesses={**records.fitnesses, name: spec})
        if records.keep_scores:
            records.keep_scores(spec, scores, records)

    def _find_run(self, config: Any, seed: int | None, dataset: str | None) -> Run:
        if config is None and self.runs["config"].nunique() > 1:
            raise WdesError(f"Name a configuration: {listing(self.runs['config'].unique(), 12)}.")
        label = self._label(config)
        runs = [run for run in self.records.ended if run.names["config"] == label]
        datasets = list(dict.fromkeys(run.names["dataset"] for run in runs))
        if dataset is None and len(datasets) > 1:
            raise WdesError(f"Name a dataset: {listing(datasets, 12)}.")
        if dataset is not None:
            dataset = self.records.labels.dataset(dataset)
            refuse_unknown("dataset", [dataset], datasets)
        by_seed = {
            run.names["seed"]: run for run in runs if dataset in (None, run.names["dataset"])
        }
        if seed is not None and seed not in by_seed:
            raise unknown("seed", seed, by_seed)
        return next(iter(by_seed.values())) if seed is None else by_seed[seed]

    def result(
        self, config: Any = None, seed: int | None = None, dataset: str | None = None
    ) -> Result:
        """Give one run as a whole result.

        Parameters
        ----------
        config : str or dict, optional
            A label, a method, or a dict of factors. It is needed if there are several.
        seed : int, optional
            The run's seed; the first by default.
        dataset : str, optional
            It is needed if there are several.

        Returns
        -------
        Result
            With its split, history and front.
        """
        run = self._find_run(config, seed, dataset)
        record = run.record
        if run.failed:
            raise WdesError(f"This run failed, so it has no result: {record['error']}")
        _check_split(run)
        problem = self.records.problem(run.entry)

        def solution(split: str, values: list[float]) -> Solution:
            # The points of a front all have the least violation that was found.
            violations = record.get("violations", {})
            return solution_of(problem, unpack(split), values)._replace(violations=violations)

        best = solution(record["split"], record["values"])
        best = best._replace(terms=record.get("terms", {}))
        best.scorecard.metrics.update(record["metrics"])
        stored_inner = record.get("inner", {})
        inner = {int(fold): read_partition(stored) for fold, stored in stored_inner.items()}
        return Result(
            {
                **record,
                "method": run.names["method"],
                "seed": run.names["seed"],
                "trace": tables.trace_of(record),
            },
            tables.history_of(record["columns"], record["history"]),
            problem.data,
            problem.data.index,
            best,
            list(map(solution, record["front_splits"], record["front"])),
            record["references"].copy,
        ).with_inner(inner)

    @property
    def failures(self) -> Table:
        """The runs that failed, with their errors."""
        has_failed = self.runs["error"].notna()
        return Table(self.runs.loc[has_failed, ["dataset", "config", "seed", "error"]])

    def summary(self, metric: str = "lwd") -> Table:
        """Describe a metric by dataset and configuration.

        Parameters
        ----------
        metric : str, default "lwd"
            A column of the runs.

        Returns
        -------
        DataFrame
            The median with its 95% interval, which takes six seeds; the mean, the standard
            deviation, and the median cost and time.
        """
        return self._with_notes(comparison.summary(self, metric))

    def _label(self, config: Any) -> str:
        """The configuration that a label or a dict of factors stands for. None is the first."""
        configs = self.runs.drop_duplicates("config")
        if isinstance(config, dict):
            for name, value in config.items():
                factor = factor_named(self, name, "method", "fitness")
                configs = configs[configs[factor] == value]
            if len(configs) != 1:
                raise WdesError(f"{config} picks {len(configs)} configurations. It must pick one.")
        elif config is not None:
            return self.records.labels.find(config)
        return str(configs["config"].iloc[0])

    def compare(self, metric: str = "lwd", baseline: Any = None, alpha: float = 0.05) -> Table:
        """Set each configuration against a baseline.

        Parameters
        ----------
        metric : str, default "lwd"
            A column of the runs.
        baseline : str or dict, optional
            A label, or a dict of factors. By default it is the first configuration.
        alpha : float, default 0.05
            The level of significance.

        Returns
        -------
        DataFrame
            `p` is Mann-Whitney's exact one, and `p_holm` is corrected within each dataset. `a12` is
            the chance that a run beats one of the baseline's, with its 95% interval.
        """
        alpha = number("alpha", alpha, 0, 1)
        table = comparison.compare(self, metric, self._label(baseline), alpha)
        if note := too_few_seeds(self, alpha):
            warn(note)
        return self._with_notes(table)

    def ranks(self, metric: str = "lwd") -> Table:
        """Rank the configurations by their medians.

        Parameters
        ----------
        metric : str, default "lwd"
            A column of the runs.

        Returns
        -------
        DataFrame
            The rank on each dataset, where 1 is best, and the mean rank.
        """
        ranks = measures.medians(self, metric).rank(na_option="bottom")
        ranks.insert(0, "mean_rank", ranks.mean(axis=1))
        ranks = ranks.sort_values("mean_rank", kind="stable")
        return self._with_notes(ranks.reset_index(names="config"))

    def table(
        self,
        metrics: Sequence[str] | str = ("sd", "pld", "lwd"),
        baseline: Any = None,
        alpha: float = 0.05,
        statistic: str = "mean",
        columns: str = "metric",
    ) -> Table:
        """Make the table of a paper, for `to_latex` or `to_markdown`.

        Parameters
        ----------
        metrics : list of str, default ("sd", "pld", "lwd")
            A column each.
        baseline : str or dict, optional
            A label, or a dict of factors. By default it is the first configuration.
        alpha : float, default 0.05
            The level of significance.
        statistic : "mean" or "median", default "mean"
            What a cell shows, with its spread over seeds.
        columns : "metric" or "dataset", default "metric"
            With "dataset", the datasets stand side by side, and each configuration has one row.

        Returns
        -------
        DataFrame
            The best on each dataset is bold, and + or - marks a significant difference from the
            baseline. A configuration that did not meet its constraints there is never bold.
        """
        names = [metrics] if isinstance(metrics, str) else list(metrics)
        alpha = number("alpha", alpha, 0, 1)
        return paper_table(self, names, self._label(baseline), alpha, statistic, columns)

    def friedman(self, metric: str = "lwd", alpha: float = 0.05) -> Friedman:
        """Compare the configurations over several datasets, by their medians.

        Parameters
        ----------
        metric : str, default "lwd"
            A column of the runs.
        alpha : float, default 0.05
            The level of significance.

        Returns
        -------
        Friedman
            Friedman's test, the mean ranks, and Nemenyi's test for each pair.
        """
        medians = measures.medians(self, metric)
        test = friedman(medians, number("alpha", alpha, 1e-6, 0.5))
        labelled(test.posthoc, self.records.labels)
        return test

    def time_to_target(self, metric: str, target: Any, x: str = "cost") -> Table:
        """Say how often and how soon runs reach a target.

        Parameters
        ----------
        metric : str
            A column of the runs.
        target : float or dict
            One value, or one for each dataset.
        x : str, default "cost"
            The budget: "cost", "generation", "evaluations", "seconds" or "deltas".

        Returns
        -------
        DataFrame
            `ert`, the expected running time, is all that the runs spent, divided by the number of
            runs that reached the target. In `median`, a run that missed it counts as infinite. A
            run has reached the target once its best split never falls short of it again.
            `measured` says where a metric is known only at the end.
        """
        return self._with_notes(time_to_target(self, metric, target, x))

    def effects(self, metric: str = "lwd", by: str | None = None) -> Table:
        """Give each factor's effect: the mean change at each level, from its first.

        Only runs that agree in dataset, seed and every other factor are compared.

        Parameters
        ----------
        metric : str, default "lwd"
            A column of the runs.
        by : str, optional
            A factor. Each other factor's effect is then given at each level of this one.

        Returns
        -------
        DataFrame
            Changes as shares of the first level's mean. `low` and `high` are a 95% interval over
            seeds. `overturned_by` names the levels at which a main effect vanishes or turns round.
        """
        return self._with_notes(effects(self, metric, by))

    def anova(self, metric: str = "lwd") -> Table:
        """Say how much of a metric's variance each factor and each pair of factors explains.

        Baselines that lack the factors are left out.

        Parameters
        ----------
        metric : str, default "lwd"
            A column of the runs.

        Returns
        -------
        DataFrame
            By dataset and term, the `share` with a 95% interval over seeds, and `p`. With "higher"
            (three factors or more) and "seeds", the shares add up to 1.
        """
        return self._with_notes(anova(self, metric))

    def where(self, levels: Mapping[str, Any] | None = None, /, **more: Any) -> "Study":
        """Take some of the runs.

        Parameters
        ----------
        levels : dict, optional
            For factors whose names are no keywords, such as "selection.size".
        **more
            By factor, `dataset`, `config`, `method`, `fitness` or `seed`: a value, or a list.

        Returns
        -------
        Study
            The runs that have all of these.
        """
        is_kept = np.ones(len(self.runs), bool)
        for name, wanted in {**(levels or {}), **more}.items():
            name = factor_named(self, name, "dataset", "config", "method", "fitness", "seed")
            column = self.runs[name].astype(object).where(self.runs[name].notna(), None)
            values = list(wanted) if isinstance(wanted, list | tuple | set | range) else [wanted]
            if name == "config":
                values = list(map(self._label, values))
            elif name == "dataset":
                values = list(map(self.records.labels.dataset, values))
            refuse_unknown(f"level of {name}:", values, column.unique())
            is_kept &= [level in values for level in column]
        if not is_kept.any():
            raise WdesError("No run has all of these levels. Leave one out.")
        entries = [self.records.ended[row].entry for row in self.runs.index[is_kept]]
        return _derived(self.records.with_index(runs=entries), self)

    def reference_front(self, dataset: str | None = None) -> Table:
        """Give the front that IGD+ and epsilon are measured against.

        Parameters
        ----------
        dataset : str, optional
            It is needed if there are several.

        Returns
        -------
        DataFrame
            A column for each objective: the front that `ablate` was given, or else the best points
            of all runs.
        """
        refuse_unknown_values(self.records, "igd_plus")
        fronts = self._reference_fronts
        if not fronts or (len(self.fronts) and self.fronts["fitness"].nunique() > 1):
            raise WdesError(
                "A reference front needs runs of a method like 'nsga2', on one fitness."
            )
        if dataset is None and len(fronts) > 1:
            raise WdesError(f"Name a dataset: {listing(fronts, 12)}.")
        name = next(iter(fronts)) if dataset is None else self.records.labels.dataset(dataset)
        refuse_unknown("dataset", [name], fronts)
        return Table(fronts[name].reset_index(drop=True))

    def to_ioh(self, folder: PathLike, metric: str = "lwd") -> None:
        """Write the runs in IOHprofiler's format, with their cost as the evaluations.

        Parameters
        ----------
        folder : path
            A new or empty folder.
        metric : str, default "lwd"
            A built-in metric, or "value" for each run's own fitness.
        """
        entries = {run.names["dataset"]: run.entry for run in self.records.ended}
        units = {name: self.records.problem(entry).n_units for name, entry in entries.items()}
        write_ioh(self, folder, metric, units)

    def _with_notes(self, table: pd.DataFrame) -> Table:
        """A table that says, wherever it is shown, at what cost its runs are compared."""
        notes = [cut_at(self.records), unequal_costs(self.runs)]
        return labelled(StudyTable(table), self.records.labels, " ".join(filter(None, notes)))

    def _blocks(self) -> list[Any]:
        nouns = {"dataset": "dataset", "config": "configuration", "seed": "seed"}
        sizes = [wording.counted(self.runs[name].nunique(), noun) for name, noun in nouns.items()]
        runs = pd.DataFrame(self.runs[self.runs["error"].isna()])
        failed = len(self.runs) - len(runs)
        head = [f"A study of {', '.join(sizes)}: {len(self.runs):,} runs, {failed:,} failed."]
        if runs.empty:
            return [head]
        shown = ["lwd", "lwd_relative", "pld", "missing", *self.metrics[len(LABELS) :]]
        title = "Medians over seeds:"
        minimised = dict.fromkeys(name.partition(" & ")[0] for name in runs["fitness"])
        others = [name for name in minimised if name not in shown]
        if others:
            shown.insert(0, "value")
            title = f"Medians over seeds, where value is the fitness ({listing(others)}):"
        shown += ["seconds", "cost"]
        medians = runs.groupby(["config", "dataset"], sort=False)[shown].median()
        table = medians.map(format_number)
        for name in shown:
            for run in self.records.lacking(name):
                table.loc[(run.names["config"], run.names["dataset"]), name] = "unknown"
        table = table.reset_index()
        table["config"] = table["config"].map(self.records.labels.short)
        return [[*head, *self.notes, title], table[["config", *shown, "dataset"]]]


def _check_split(run: Run) -> None:
    if "problem" not in run.entry:
        raise WdesError(NO_SPLITS)
    if "split" not in run.record:
        config = run.names["config"]
        raise WdesError(f"The split of {config} is not known at this cost: {why_unknown(run)}")


def _derived(records: Records, *sources: Study) -> Study:
    """A study of these records, with the columns that the user has added to its sources."""
    by_column: dict[str, dict[Any, Any]] = {}
    for source in reversed(sources):
        runs = [source.records.ended[row] for row in source.runs.index]
        for name in source.added_columns:
            values = by_column.setdefault(name, {})
            for run, value in zip(runs, source.runs[name], strict=True):
                # Two named configurations may share their runs, so a value is kept under its label.
                # A union may change that label, so it is also kept under the run's key alone.
                label = source.records.config(run.entry)["label"]
                values[run.key, label] = value
                values[run.key] = value
    study = Study(records)
    for name, values in by_column.items():
        column = []
        for run in records.ended:
            label = records.config(run.entry)["label"]
            fallback = values.get(run.key, np.nan)
            column.append(values.get((run.key, label), fallback))
        study.runs[name] = column
    return study
