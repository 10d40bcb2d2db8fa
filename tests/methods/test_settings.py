"""Every setting acts or is refused."""

import functools

import pytest

import wdes_research as wdes
from wdes_research.methods import METHODS
from wdes_research.search.config import NAMES, takes

DATA = wdes.synthetic(60, 6, rarity=0.08, seed=1)
CHANGES = {
    "population": [6],
    "generations": [2],
    "crossover_prob": [1.0],
    "mutation_prob": [0.9],
    "selection": ["truncation(share=0.01)"],
    "crossover": ["two_point"],
    "mutation": ["swap(k=9)"],
    "initial": ["ips"],
    "scheme": ["mu_comma_lambda"],
    "elitism": [2],
    "offspring": [7],
    "survival": ["spea2", "nsga2", lambda scores, k, rng: rng.integers(len(scores), size=k)],
    "local_search": [False, True, "hill_climb"],
    "coverage": [False, True],
    "constraints": [lambda problem, assignment: 4 - len(set(assignment[:4]))],
    "effort": [1e-9, 0.1],
    "evaluations": [7],
    "time_limit": [1e-9],
    "stagnation": [1],
    "target": [1e12],
}
SLOW = {"local_search": False, "effort": 0.2}  # a front that annealing feeds never stagnates


@functools.cache
def course(method, seed, **settings):
    """All that a run did, but its times."""
    data, folds = (DATA.subset(range(11)), 2) if method == "milp" else (DATA, 4)
    usual = {"effort": 1 if method == "milp" else 0.01 if is_annealed(method) else 0.2}
    result = wdes.split(data, folds, method=method, seed=seed, **usual | settings)
    return result.assignment.tolist(), result.history.drop(columns="seconds").to_csv()


def is_annealed(method):
    return METHODS.resolve(method).traits.defaults.get("local_search")


def test_the_list_of_changes_is_whole():
    assert {*CHANGES, "callbacks"} == set(NAMES)


@pytest.mark.parametrize("method", [name for name, m in METHODS.all().items() if m.builtin])
@pytest.mark.parametrize("setting", CHANGES)
def test_a_setting_changes_some_run_or_is_refused(method, setting):
    component = METHODS.resolve(method)
    if setting not in takes(component):
        with pytest.raises(wdes.WdesError, match="has no setting"):
            course(method, 0, **{setting: CHANGES[setting][0]})
    elif component.traits.ignores_fitness:  # it takes only limits, and one evaluation meets any
        assert "\n0,0,1,0,1.0," in course(method, 0, **{setting: CHANGES[setting][0]})[1]
    else:
        runs = ((seed, {setting: value}) for seed in range(3) for value in CHANGES[setting])
        base = SLOW if setting == "stagnation" and method in ("nsga2", "nsga3", "spea2") else {}
        try:
            assert any(
                course(method, seed, **base, **change) != course(method, seed, **base)
                for seed, change in runs
            )
        except wdes.WdesError as error:
            assert setting in str(error) or "needs one" in str(error)


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "memetic", "population": 1, "crossover": "uniform"},
        {"method": "memetic", "population": 1, "selection": "rank"},
        {"method": "wdes", "crossover": "none", "crossover_prob": 0.9},
        {"method": "wdes", "mutation": "swap", "mutation_prob": 0},
        {"method": "nsga2", "generations": 0, "mutation": "swap"},
    ],
)
def test_a_setting_that_another_makes_idle_is_refused(settings):
    with pytest.raises(wdes.WdesError, match="has no effect"):
        wdes.split(DATA, **settings)


def test_a_study_runs_idle_settings_and_names_their_runs_as_identical():
    grid = {"mutation": ["swap", "shuffle"]}
    study = wdes.ablate(
        DATA, method="wdes", mutation_prob=0, generations=2, grid=grid, seeds=2, jobs=1
    )
    assert study.compare()["verdict"][1] == "identical" and "identical splits" in study.notes[0]
