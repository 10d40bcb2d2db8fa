"""Settings are drawn where they apply, in grids too; and trials are new, and race."""

import numpy as np
import optuna
import pandas as pd
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages.journal import JournalFileBackend

import wdes_research as wdes
from wdes_research.studies import tuning

SMALL = {"evaluations": 24, "seeds": 1, "jobs": 1}
TUNE = {**SMALL, "confirm": 2}


@pytest.mark.parametrize(
    ("grid", "count"),
    [
        ({"mutation": ["swap", "shuffle"], "mutation.k": [1, 5]}, 3),
        ({"scheme": ["generational", "mu_plus_lambda"], "elitism": [1, 2], "offspring": [3, 9]}, 4),
        ({"crossover": ["none", "uniform"], "crossover_prob": [0.2, 0.9]}, 3),
        ({"method": ["wdes", "one_plus_one"], "selection.size": [2, 3]}, 3),
    ],
)
def test_a_grid_varies_a_setting_only_where_it_applies(data, grid, count):
    study = wdes.ablate(data, 3, method="wdes", population=6, grid=grid, **SMALL)
    assert study.runs["config"].nunique() == count and study.failures.empty
    assert set(study.effects()["factor"]) >= set(grid) - {"method"}


@pytest.mark.parametrize(
    "options",
    [
        {"grid": {"mutation": ["swap", "shuffle"], "mutation.kk": [1, 5]}},
        {"grid": {"offspring": [3, 9]}},
        {"configs": [{"elitism": 1}, {"elitism": 1, "scheme": "mu_plus_lambda"}]},
    ],
)
def test_a_setting_that_applies_nowhere_or_is_asked_for_by_name_is_refused(data, options):
    with pytest.raises(wdes.WdesError):
        wdes.ablate(data, 3, method="wdes", **options, **SMALL)


@pytest.mark.parametrize(
    "grid",
    [
        {"mutation_prob": [lambda state: 0.1, lambda state: 0.9]},
        {"mutation": [lambda p, genes, rng: genes[::-1], lambda p, genes, rng: np.roll(genes, 1)]},
        {"fitness": [lambda p, genes: float(genes[0]), lambda p, genes: float(genes[1])]},
        {"groups": [np.arange(60) // 2, np.arange(60) // 3]},
    ],
)
def test_levels_without_a_name_stay_distinct(data, grid):
    grid = {**grid, "elitism": [0, 1]}
    study = wdes.ablate(data, 3, method="wdes", population=6, grid=grid, **SMALL)
    assert study.effects()["pairs"].tolist() == [2, 2]


def test_metadata_may_be_given_by_dataset():
    data = {"a": wdes.synthetic(20, 3), "b": wdes.synthetic(30, 3)}
    sites = {
        k: pd.DataFrame({"id": d.ids, "site": np.arange(len(d.ids)) // 5}) for k, d in data.items()
    }
    options = {"method": "random", "groups": "site", "seeds": 1, "jobs": 1}
    study = wdes.ablate(data, 2, metadata=sites, **options)
    assert [study.result(dataset=name).scorecard.groups for name in data] == [4, 6]
    with pytest.raises(wdes.WdesError, match="not for b"):
        wdes.ablate(data, 2, metadata={"a": sites["a"]}, **options)


def test_no_trial_fails_or_repeats_and_a_small_space_ends_early(data):
    space = {"scheme": ["generational", "mu_comma_lambda"], "elitism": (3, 6), "offspring": (4, 6)}
    with pytest.warns(wdes.WdesWarning, match="after 4 trials"):
        trials = wdes.tune(data, 3, space=space, population=5, trials=9, **TUNE).trials
    drawn = trials[["elitism", "offspring"]].fillna(0).to_numpy().tolist()
    assert sorted(drawn) == [[0, 5], [0, 6], [3, 0], [4, 0]] and set(trials["state"]) == {
        "complete"
    }


def test_a_setting_that_no_trial_could_use_is_refused(data):
    with pytest.raises(wdes.WdesError, match=r"mutation\.kk applies to none"):
        wdes.tune(data, 3, space={"mutation": ["swap", "shuffle"], "mutation.kk": (1, 3)}, **TUNE)


def test_optunas_distributions_serve_and_its_study_is_handed_over(data, tmp_path):
    space = {
        "population": IntDistribution(4, 12, log=True),
        "mutation_prob": FloatDistribution(0, 1, step=0.25),
        "mutation": CategoricalDistribution(["swap", "shuffle"]),
    }
    tuned = wdes.tune(data, 3, space=space, trials=4, metric="auc", out=tmp_path, **TUNE)
    assert tuned.optuna.trials[0].distributions == space
    assert tuned.optuna.best_params.items() <= tuned.best.items()
    storage = optuna.storages.JournalStorage(JournalFileBackend(str(tmp_path / "trials.log")))
    assert (
        optuna.load_study(study_name=None, storage=storage).best_value
        == tuned.trials["ratio"].min()
    )
    assert "auc" in repr(tuned)


@pytest.mark.parametrize("shift", [0, -1000])
def test_hopeless_trials_are_dropped_and_the_best_is_never(data, shift):
    calls = []

    def method(problem, fitness, budget, rng, flaw=9):
        calls.append(flaw)
        genes = np.full(60, -1)
        genes[[*range(flaw), *range(40 + flaw, 60)]] = 0
        genes[genes < 0] = np.arange(40) % 2 + 1
        return genes

    def early(problem, genes):
        return float(shift + 1 + (genes[:20] == 0).sum())

    options = {"method": method, "metric": early, "space": {"method.flaw": (0, 11)}, "trials": 12}
    tuned = wdes.tune(data, 3, **options, **TUNE | {"seeds": 10})
    trials = tuned.trials
    is_record = trials["method.flaw"] == trials["method.flaw"].cummin()
    assert trials["runs"].tolist() == np.where(is_record, 10, 3).tolist()
    assert (trials["state"] == "pruned").equals(~is_record) and tuned.best["method"][1] == {
        "flaw": 0
    }
    assert len(calls) == 10 + trials["runs"].sum() + 4


def test_the_number_of_cores_changes_no_trial(data, monkeypatch):
    options = {"space": {"population": (2, 20)}, "trials": 4, **TUNE, "seeds": 5}
    alone = wdes.tune(data, 3, **options).trials
    monkeypatch.setattr("wdes_research.studies.race.cores", lambda jobs: 4)
    assert wdes.tune(data, 3, **options).trials.equals(alone) and alone["runs"].min() < 5


def test_tunings_that_share_a_folder_at_the_same_time_lose_nothing(data, tmp_path, monkeypatch):
    def tune(high, trials=3):
        return wdes.tune(
            data, 2, space={"population": (4, high)}, trials=trials, out=tmp_path, **TUNE
        )

    alone = wdes.tune(data, 2, space={"population": (4, 9)}, trials=3, **TUNE).trials
    real = tuning._add_trial  # noqa: SLF001
    calls = []

    def interleaved(*arguments):
        calls.append(1)
        if len(calls) == 2:
            tune(8)
            tune(9, trials=2)
        return real(*arguments)

    monkeypatch.setattr(tuning, "_add_trial", interleaved)
    assert tune(9).trials.equals(alone)
    made = len(calls)
    assert len(tune(8).trials) == len(tune(9).trials) == 3 and len(calls) == made
