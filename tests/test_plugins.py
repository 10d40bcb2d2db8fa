import functools
import itertools
import os
import subprocess
import sys

import numpy as np
import pytest

import wdes_research as wdes

QUICK = {"method": "wdes", "population": 6, "generations": 3, "seed": 0, "mutation_prob": 1}


def spread(totals, sizes, power=2.0):
    return (np.abs(totals / totals.sum(axis=0) - 1 / len(sizes)) ** power).sum()


@pytest.mark.parametrize("method", ["memetic", "anneal", "wdes", "best_of_random"])
def test_a_users_fitness_sees_the_callers_order_under_every_method(data, method):
    frame = data.to_frame().sample(frac=1, random_state=0)
    own = np.arange(60.0)

    def mine(problem, assignment):
        assert problem.ids == tuple(frame.index)
        return np.ptp(np.bincount(assignment, own))

    result = wdes.split(frame, 3, method=method, fitness=mine, seed=0, effort=0.1)
    assert np.ptp(np.bincount(result.assignment, own)) == result.history["best"].iloc[-1] < 30
    assert 100 < result.history["evaluations"].iloc[-1] < 2100


def test_a_budget_of_evaluations_binds_a_users_fitness(data):
    calls = itertools.count()
    wdes.split(data, fitness=lambda p, a: 0 * next(calls) + a[:30].sum(), evaluations=500, seed=0)
    assert 450 < next(calls) <= 501  # the first split is tried twice, to find noise


@pytest.mark.parametrize("groups", [None, "group"])
def test_a_fitness_of_totals_is_compiled(grouped, groups):
    wdes.register_fitness("spread", on="totals")(spread)
    result = wdes.split(grouped, 3, groups=groups, fitness="spread(power=1.0)", seed=0, effort=0.1)
    last = result.history.iloc[-1]
    assert last["deltas"] > 100 * last["evaluations"]
    assert last["best"] == pytest.approx(spread(np.array(result.scorecard.totals), result.sizes, 1))
    assert last["best"] < 0.5 * result.references["random"][0]


def test_what_numba_cannot_compile_runs_as_python(data):
    wdes.register_fitness("slow", on="totals")(
        lambda t, s: float(np.linalg.norm(t.std(axis=0), axis=0))
    )
    with pytest.warns(wdes.WdesWarning, match="cannot compile the fitness 'slow'"):
        result = wdes.split(data, fitness="slow=1,lwd=1", seed=0, effort=0.05)
    assert result.history["best"].iloc[-1] < 0.7 * result.history["best"].iloc[0]


def test_a_fault_met_only_deep_in_a_search_is_still_named(data):
    @wdes.register_fitness("edgy", on="totals")
    def edgy(totals, sizes):
        gap = totals[:, 0].max() - totals[:, 0].min()
        return gap if gap > 500 else np.nan

    calls = itertools.count()
    for fitness in ("edgy", lambda p, a: a[0] + 0 / (next(calls) - 200)):
        with pytest.raises(wdes.PluginError, match=r"'edgy'|ZeroDivisionError"):
            wdes.split(data, 3, fitness=fitness, seed=0)


@pytest.mark.parametrize(
    ("kind", "function", "fault"),
    [
        ("fitness", lambda p, a: np.nan, "returned nan"),
        ("fitness", lambda p, a: a, "shape"),
        ("fitness", lambda p, a: None, "returned None"),
        ("fitness", lambda p, a: {}["x"], "raised KeyError"),
        ("fitness", lambda p, a: a.fill(0), "wrote to its input"),
        ("fitness", lambda p, a: p.counts.fill(0), "wrote to its input"),
        ("fitness", lambda a: 1.0, r"must take \(problem, assignment\)"),
        ("crossover", lambda p, a, b, rng: a, "two children"),
        ("crossover", lambda p, a, b, rng: (a[1:], b), "shape"),
        ("mutation", lambda p, g, rng: None, "gave None"),
        ("mutation", lambda p, g, rng: g + 0.5, "whole numbers"),
        ("mutation", lambda p, g, rng: g - 1, "whole numbers from 0 to"),
        ("selection", lambda s, k, rng: [len(s)] * k, "indices"),
        ("selection", lambda s, k, rng: s.sort(), "wrote to its input"),
        ("method", lambda p, f, b, rng: [0], "shape"),
        ("method", lambda p, f, b, rng: f([0]), "shape"),
    ],
)
def test_a_broken_plugin_is_named_by_a_search_and_by_its_check(data, kind, function, fault):
    getattr(wdes, f"register_{kind}")("broken")(function)
    with pytest.raises(wdes.PluginError, match=f"{kind} 'broken' .*{fault}"):
        wdes.split(data, **{**({} if kind == "method" else QUICK), kind: "broken"})
    with pytest.raises(wdes.PluginError, match=fault):
        getattr(wdes.testing, f"check_{kind}")("broken")


def test_checks_catch_hidden_state_and_selection_that_maximises():
    with pytest.raises(wdes.PluginError, match="draw only from rng"):
        wdes.testing.check_mutation(lambda p, genes, rng: np.random.permutation(genes))
    with pytest.raises(wdes.PluginError, match="favours high scores"):
        wdes.testing.check_selection(lambda s, k, rng: rng.choice(np.argsort(s)[-5:], k))


def test_operators_see_the_callers_order_and_are_repaired(data):
    frame, seen = data.to_frame()[::-1], []

    def all_in_one(problem, genes, rng, fold):
        seen.append(genes[0])
        return np.full_like(genes, fold)

    wdes.testing.check_mutation((all_in_one, {"fold": 1}))
    seen.clear()
    mutation = functools.partial(all_in_one, fold=0)
    result = wdes.split(frame, 3, mutation=mutation, pin={frame.index[0]: 2}, **QUICK)
    assert set(seen) == {2} and result.sizes.tolist() == [20] * 3


def test_a_users_method_gets_a_budget_that_it_cannot_overspend(data):
    def sampler(problem, fitness, budget, rng, extra=0):
        start = np.repeat(np.arange(problem.n_folds), problem.sizes)[: problem.n_units]
        return min((rng.permutation(start) for _ in range(budget + extra)), key=fitness)

    wdes.testing.check_method(sampler)
    frame = data.to_frame()[::-1]
    fair, greedy = (
        wdes.split(frame, method=(sampler, {"extra": n}), evaluations=90, seed=0) for n in (0, 99)
    )
    assert fair.assignment.equals(greedy.assignment)
    assert [r.history["evaluations"].iloc[-1] for r in (fair, greedy)] == [90, 90]


def test_registering_again_replaces_but_never_a_built_in(data):
    for value in (1.0, 2.0):
        wdes.register_fitness("again")(lambda p, a, value=value: value)
        assert wdes.split(data, method="random", fitness="again").history["best"][0] == value
    with pytest.raises(wdes.WdesError, match="built in"):
        wdes.register_fitness("lwd")


def test_another_packages_entry_point_is_found(tmp_path):
    info = tmp_path / "theirs-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: theirs\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[wdes_research.plugins]\ntheirs = theirs\n")
    source = "import wdes_research as w\nw.register_fitness('from_afar')(lambda p, a: 0.0)\n"
    (tmp_path / "theirs.py").write_text(source)
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    listed = subprocess.check_output(
        [sys.executable, "-m", "wdes_research", "list"], env=environment
    )
    assert b"from_afar" in listed


@pytest.mark.parametrize("kind", ["crossover", "mutation", "selection"])
def test_an_operator_given_to_the_default_method_runs(data, kind):
    calls = []
    operators = {
        "crossover": lambda p, a, b, rng: calls.append(1) or (a, b),
        "mutation": lambda p, genes, rng: calls.append(1) or genes,
        "selection": lambda scores, k, rng: calls.append(1) or range(k),
    }
    wdes.split(data, seed=0, effort=0.1, **{kind: operators[kind]})
    assert calls
