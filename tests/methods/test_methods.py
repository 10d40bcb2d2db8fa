import itertools
import random
import signal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from sklearn.metrics import adjusted_rand_score

import wdes_research as wdes
from tests import plain
from wdes_research.annealing.meter import Meter
from wdes_research.search.history import diversity

SEARCHES = ["memetic", "wdes", "anneal", "nsga2", "best_of_random", "milp"]
METHODS = [*SEARCHES, "random", "ips", "iterative_presence"]


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=20)
@given(plain.requests(), plain.seeds)
def test_constraints_hold_and_row_order_has_no_say(method, request, seed):
    data, options = request
    options = {**options, "method": method, "seed": seed, "effort": 0.02}
    if method == "milp":
        options |= {"fitness": "missing", "effort": 1}
    result = wdes.split(data, **options)
    assignment = result.assignment
    assert tuple(assignment.index) == data.ids and result.sizes.min() > 0
    assert all(assignment[name] == fold for name, fold in options.get("pin", {}).items())
    if "groups" in options:
        assert assignment.groupby(options["groups"]).nunique().max() == 1
    elif method not in ("ips", "iterative_presence"):
        assert np.abs(result.sizes - np.array(result.scorecard.ratios) * len(data)).max() < 1
    shuffled = wdes.split(data.to_frame().sample(frac=1, random_state=0), **options)
    assert shuffled.assignment[assignment.index].equals(assignment)


def test_workers_have_no_say_and_global_generators_are_untouched(data):
    before = random.getstate(), np.random.get_state()[1].tolist()
    for options in ({}, {"method": "nsga2", "local_search": False, "generations": 3}):
        one, two = (wdes.split(data, 6, seed=3, jobs=jobs, **options) for jobs in (1, 2))
        assert one.assignment.equals(two.assignment)
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before


def test_a_drawn_seed_is_reported_and_reproduces(data):
    first, other = (wdes.split(data, method="random") for _ in range(2))
    assert first.seed != other.seed
    assert wdes.split(data, method="random", seed=first.seed).assignment.equals(first.assignment)


def test_the_methods_rank_as_they_should():
    data = wdes.synthetic(300, 6, rarity=0.2)
    order = ["memetic", "wdes", "random"]
    scores = [wdes.split(data, 5, method=m, seed=0).metrics["lwd"] for m in order]
    assert all(better < 0.8 * worse for better, worse in itertools.pairwise(scores))


def test_wdes_has_the_papers_settings(data):
    result = wdes.split(data, method="wdes", seed=0)
    published = {"population": 100, "crossover_prob": 0.5, "mutation_prob": 0.2, "elitism": 0}
    published |= {"selection": "tournament", "crossover": "uniform", "mutation": "shuffle"}
    assert (
        result.settings.items() >= (published | {"coverage": False, "local_search": False}).items()
    )
    history = result.history
    assert history["generation"].tolist() == list(range(51))
    assert history["evaluations"].iloc[-1] == pytest.approx(100 + 50 * 60, rel=0.05)
    assert history["best"].equals(history["generation_best"].cummin())
    assert history["best"].iloc[-1] == pytest.approx(result.metrics["lwd"])
    assert (
        history[["crossover_success", "mutation_success", "repaired"]][1:]
        .stack()
        .between(0, 1)
        .all()
    )
    assert history["repaired"].max() > 0 and history["diversity"].iloc[0] > 0.9


def test_ips_on_a_case_worked_by_its_rules():
    # The rare class goes first: 6 to one fold, then 3 and 2 to the other, which still wants more.
    folds = wdes.split([[10, 6], [10, 3], [10, 2], [10, 0]], 2, method="ips", seed=0).assignment
    assert folds[0] == folds[3] != folds[1] == folds[2]


def test_iterative_presence_spreads_holders_whatever_their_size():
    counts = np.column_stack([np.ones(12), [1000, 1, 1, 1] + [0] * 8])
    folds = wdes.split(counts, 2, method="iterative_presence", seed=0).assignment
    assert folds[:4].sum() == 2


@pytest.mark.parametrize(
    ("rule", "stopped", "holds"),
    [
        ({"generations": 3}, "done", lambda h: len(h) == 4),
        ({"effort": 0.1}, "done", lambda h: len(h) == 6),
        ({"evaluations": 1234}, "evaluations", lambda h: h["evaluations"].iloc[-1] == 1234),
        ({"evaluations": 3}, "evaluations", lambda h: h["evaluations"].tolist() == [3]),
        ({"stagnation": 4}, "stagnation", lambda h: h["best"][-5:].nunique() == 1),
        ({"target": 1e9}, "target", lambda h: len(h) == 1),
        ({"time_limit": 1e-6}, "time_limit", lambda h: len(h) == 1),
        ({"callbacks": lambda row: row["generation"] == 2}, "callback", lambda h: len(h) == 3),
        ({"elitism": 1}, "done", lambda h: h["best"].equals(h["generation_best"])),
        (
            {"scheme": "mu_plus_lambda", "offspring": 4},
            "done",
            lambda h: h["worst"].is_monotonic_decreasing,
        ),
        (
            {"evaluations": 999, "crossover": "none", "mutation_prob": 0},
            "done",
            lambda h: len(h) == 51,
        ),
    ],
)
def test_stop_rules_and_schemes(data, rule, stopped, holds):
    result = wdes.split(data, method="wdes", population=10, seed=0, **rule)
    assert result.stopped == stopped and holds(result.history)


def test_a_search_can_start_from_ips_or_a_given_split(data):
    frame = data.to_frame()[::-1]
    good = wdes.split(frame, 3, seed=0)
    again = wdes.split(
        frame, 3, method="wdes", initial=good.assignment, generations=0, population=1
    )
    assert again.assignment.equals(good.assignment)
    start = {
        "method": "wdes",
        "fitness": "share_error",
        "generations": 0,
        "population": 1,
        "seed": 0,
    }
    ips, plain_start = (wdes.split(data, 3, initial=i, **start) for i in ("ips", "random"))
    assert ips.metrics["share_error"] < plain_start.metrics["share_error"]


def test_ctrl_c_returns_the_best_so_far_and_restores_the_handler(data):
    def interrupt(row):
        if row["generation"] == 2:
            signal.raise_signal(signal.SIGINT)

    with pytest.warns(wdes.WdesWarning, match="interrupted"):
        result = wdes.split(data, seed=0, callbacks=interrupt)
    assert result.stopped == "interrupted" and len(result.history) == 3
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_diversity_ignores_fold_labels():
    genes = np.arange(300) % 3
    same, other = (genes + 1) % 3, np.random.default_rng(0).permutation(genes)
    pairs = [np.array([genes, second], np.int32) for second in (same, other)]
    assert [diversity(pair, 3) for pair in pairs] == pytest.approx([0, 1], abs=0.02)


@pytest.mark.parametrize("folds", [2, 10, 256, 257])
def test_diversity_is_one_less_the_adjusted_rand_index(folds):
    rng, genes = np.random.default_rng(0), np.arange(900) % folds
    other = np.r_[rng.permutation(genes[:400]), genes[400:]]
    pair = np.array([genes, other], np.int32)
    assert diversity(pair, folds) == pytest.approx(1 - adjusted_rand_score(genes, other))


@pytest.mark.parametrize(
    "counts",
    [
        np.arange(1, 33)[:, None],
        np.full((32, 3), 7),
        np.outer(np.arange(32) % 2, [5, 9]),
        np.column_stack([np.arange(32) + 1, np.arange(32) == 0]),
        np.arange(64).reshape(32, 2) * 2**36 + 1,
    ],
    ids=["one class", "identical", "void images", "class in one image", "beyond 2^32"],
)
@pytest.mark.parametrize("folds", [10, 32])
def test_odd_datasets_simply_work(counts, folds):
    for fitness in ("balanced", "pld", "lwd=1,share_error=1,sd=1"):
        result = wdes.split(counts, folds, fitness=fitness, seed=0, effort=0.1)
        expected = plain.metrics(counts, result.assignment.to_numpy(), [1 / folds] * folds)
        assert result.metrics == plain.close(expected)
        assert np.isfinite(result.history["best"]).all() and result.metrics["missing"] == 0
        assert "nan" not in repr(result).lower()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "memtic"}, "Did you mean 'memetic'.*wdes"),
        ({"populaton": 5}, "Did you mean 'population'"),
        ({"fold": 5}, "Did you mean 'folds'"),
        ({"method": "ips", "population": 5}, "no setting 'population'"),
        ({"method": "ips", "class_weights": {"class_1": 2}}, "cannot follow"),
        ({"fitness": "sd", "class_weights": {"class_1": 2}}, "cannot apply"),
        ({"mutation_prob": 2}, "from 0 to 1"),
        ({"effort": 0}, "above 0"),
        ({"seed": -1}, "at least 0"),
        ({"selection": ("tournament", {"sise": 2})}, "Did you mean 'size'"),
        ({"initial": pd.Series({"synthetic_00": 0})}, "no fold for synthetic_01"),
        ({"method": "nsga2", "fitness": "lwd"}, "two or more"),
        ({"method": "milp", "fitness": "pld"}, "not linear"),
        ({"pick": "knee"}, "nsga2"),
    ],
)
def test_a_wrong_setting_is_refused(data, options, message):
    with pytest.raises(wdes.WdesError, match=message):
        wdes.split(data, **options)


def test_the_default_meets_known_figures_on_camvid(real):
    metrics = wdes.split(real / "counts/camvid11.csv", 10, seed=0, groups="none").metrics
    assert metrics["lwd"] < 345 and metrics["pld"] < 0.00079 and metrics["missing"] == 0


def test_time_spent_preparing_does_not_use_up_the_cooling(monkeypatch):
    meter = Meter(most_seconds=10, prepared=6)
    for seconds, done in ((6, 0), (8, 0.5), (11, 1)):
        monkeypatch.setattr(Meter, "seconds", seconds)
        assert meter.advance(0) == done
