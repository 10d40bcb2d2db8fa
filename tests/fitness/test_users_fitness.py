"""A user's fitness: from features, with terms, in any spelling; and what is refused."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import wasserstein_distance

import wdes_research as wdes
from tests import plain

DATA = wdes.synthetic(60, 4, rarity=0.6, groups=20)
FRAME = DATA.to_frame().drop(columns="group").sample(frac=1, random_state=0)
DISTANCES = ["l1", "l2", "wasserstein"]


def traits(problem):
    """Three numbers that follow each image's id, wherever its row is."""
    return np.array([np.random.default_rng(list(i.encode())).normal(size=3) for i in problem.ids])


for name in DISTANCES:
    wdes.register_features(f"traits_{name}", distance=name)(traits)


def defined_terms(rows, assignment, distance):
    folds = [rows[assignment == fold] for fold in np.unique(assignment)]
    if distance == "wasserstein":
        return np.array([list(map(wasserstein_distance, fold.T, rows.T)) for fold in folds])
    gaps = np.array([fold.mean(axis=0) for fold in folds]) - rows.mean(axis=0)
    return np.abs(gaps) if distance == "l1" else np.linalg.norm(gaps, axis=1)


@given(plain.problems(), st.sampled_from(DISTANCES), plain.seeds)
def test_a_fitness_from_features_is_its_definition(problem, distance, seed):
    result = wdes.split(problem, fitness=f"traits_{distance}", effort=0.002, seed=seed)
    terms = defined_terms(traits(problem), result.partition.folds, distance)
    assert result.values[0] == pytest.approx(terms.mean())
    assert np.squeeze(result.breakdown(f"traits_{distance}")).to_numpy() == pytest.approx(terms)
    assert problem.breakdown(result.partition.folds, f"traits_{distance}") == pytest.approx(terms)


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("groups", ["none", "group"])
def test_features_get_the_compiled_search_and_are_asked_for_once(distance, groups):
    calls = []
    wdes.register_features("once", distance)(lambda problem: calls.append(1) or traits(problem))
    result = wdes.split(DATA, 3, fitness="once", groups=groups, effort=0.1, seed=0)
    assert len(calls) == 1 and result.history["deltas"].iloc[-1] > 50_000
    assert result.values[0] < 0.65 * result.references["random"][0]


def test_the_wasserstein_distance_of_the_counts_is_lwd():
    wdes.register_features("counts", "wasserstein")(lambda problem: problem.counts)
    ours, theirs = (wdes.split(FRAME, 3, fitness=f, effort=0.1, seed=0) for f in ("counts", "lwd"))
    assert ours.values[0] == pytest.approx(ours.metrics["lwd"])
    assert ours.values[0] == pytest.approx(theirs.values[0], rel=0.05)


@wdes.register_fitness("by_class")
def by_class(problem, assignment):
    return defined_terms(problem.counts, assignment, "l1")


@wdes.register_fitness("by_fold")
def by_fold(problem, assignment):
    return by_class(problem, assignment).mean(axis=1).tolist()


@wdes.register_fitness("of_totals", on="totals")
def of_totals(totals, sizes):
    return np.abs(totals / sizes.reshape(-1, 1) - totals.sum(axis=0) / sizes.sum())


WITH_TERMS = ["by_class", "by_fold", "of_totals", *(f"traits_{name}" for name in DISTANCES)]


@pytest.mark.parametrize("fitness", WITH_TERMS)
def test_the_operators_that_read_terms_work_from_a_users(fitness):
    options = {"fitness": fitness, "evaluations": 150, "seed": 0, "metrics": [fitness]}
    small = {"method": "wdes", "population": 6, "scheme": "mu_plus_lambda"}
    for search in (
        {"method": "partition_ga"},
        {**small, "crossover": f"foldwise(by={fitness})", "mutation": "swap"},
        {**small, "mutation": f"guided(by={fitness})", "mutation_prob": 1},
    ):
        result = wdes.split(FRAME, 4, **search, **options)
        assert result.values[0] == pytest.approx(result.metrics[fitness])
        assert result.values[0] == pytest.approx(result.breakdown(fitness).to_numpy().mean())
        assert result.values[0] < 0.8 * result.references["random"][0]


@pytest.mark.parametrize("by", WITH_TERMS)
def test_guided_and_foldwise_aim_at_the_fold_that_the_users_terms_name(by):
    problem = wdes.Problem(FRAME, 4)
    rng = np.random.default_rng(0)
    guided = wdes.make_operator("mutation", f"guided(by={by})", problem)
    foldwise = wdes.make_operator("crossover", f"foldwise(by={by})", problem)
    for _ in range(10):
        a = problem.random_genes(rng)
        b = np.r_[rng.permutation(a[:20]), a[20:]]
        ours, theirs = (problem.breakdown(genes, by).reshape(4, -1) for genes in (a, b))
        assert ours.max(axis=1).argmax() in a[guided(problem, a.copy(), rng) != a]
        fold = (ours - theirs).sum(axis=1).argmax()
        assert np.array_equal(foldwise(problem, a.copy(), b.copy(), rng)[0] == fold, b == fold)


def test_terms_of_totals_are_compiled_and_stored(tmp_path):
    result = wdes.split(FRAME, 3, fitness="of_totals", effort=0.05, seed=0)
    assert result.history["deltas"].iloc[-1] > 10_000 and not result.warnings
    result.save(tmp_path / "result.json")
    again = wdes.load_result(tmp_path / "result.json").breakdown("of_totals")
    assert again.equals(result.breakdown("of_totals")) and tuple(again) == DATA.classes


def medians(problem, assignment):
    return np.array([np.median(problem.counts[assignment == k, 0]) for k in range(problem.n_folds)])


@pytest.mark.parametrize(
    "fitness",
    [
        lambda problem, assignment: np.abs((own := medians(problem, assignment)) - own.mean()),
        lambda problem, assignment: np.abs(np.diff(medians(problem, assignment), append=0)),
        lambda problem, assignment: np.full(problem.n_folds, medians(problem, assignment).max()),
    ],
)
def test_terms_that_depend_on_other_folds_are_refused_for_partition_crossover_alone(fitness):
    options = {"fitness": fitness, "evaluations": 20, "seed": 0}
    with pytest.raises(wdes.PluginError, match="changes when only other folds do"):
        wdes.split(FRAME, 4, method="partition_ga", **options)
    assert wdes.split(FRAME, 4, method="one_plus_one", **options).values[0] > 0


def test_one_number_has_no_terms_and_the_message_says_how_to_give_them():
    wdes.register_fitness("single")(lambda problem, assignment: float(assignment[0]))
    with pytest.raises(wdes.PluginError, match="return its terms"):
        wdes.split(FRAME, method="wdes", mutation="guided(by=single)", generations=1)
    with pytest.raises(wdes.WdesError, match="returns its terms"):
        wdes.split(FRAME, method="random", fitness="single").breakdown("single")


@wdes.register_fitness("compiles", on="totals")
def compiles(totals, sizes):
    return np.abs(totals / totals.sum(axis=1).reshape(-1, 1) - 0.25).sum()


@wdes.register_fitness("natural", on="totals")
def natural(totals, sizes):
    return np.abs(totals / totals.sum(axis=1, keepdims=True) - 0.25).sum()


@pytest.mark.parametrize("wrap", ["{}", "lwd=1,{}=1"])
@pytest.mark.parametrize("groups", ["none", "group"])
def test_under_a_budget_spelling_changes_neither_the_moves_nor_the_split(wrap, groups):
    options = {"groups": groups, "evaluations": 100, "seed": 0}
    fast, slow = (
        wdes.split(DATA, 3, fitness=wrap.format(f), **options) for f in ("compiles", "natural")
    )
    assert slow.history["deltas"].iloc[-1] == fast.history["deltas"].iloc[-1] > 500
    assert slow.values == pytest.approx(fast.values)


def test_without_a_budget_the_result_says_what_the_spelling_cost_and_names_the_rewrite():
    (text,) = wdes.split(FRAME, 3, fitness="natural", effort=0.01, seed=0).warnings
    assert "asked about only" in text and ".reshape(-1, 1)" in text and "\x1b" not in text


COMPILING = """
import numba.core.event, numpy as np, wdes_research as wdes

@wdes.register_fitness("mine", on="totals")
def mine(totals, sizes):
    return totals.max() * {}

with numba.core.event.install_recorder("numba:compile") as seen:
    result = wdes.split(wdes.synthetic(20, 3), 2, fitness="mine", effort=0.01, seed=0)
print(any(e.data["dispatcher"].py_func is mine for _, e in seen.buffer), result.values[0] > 0)
"""


def test_another_process_loads_the_compiled_function_unless_it_was_edited(tmp_path):
    def run(factor):
        (tmp_path / "script.py").write_text(COMPILING.format(factor))
        command = [sys.executable, tmp_path / "script.py"]
        return subprocess.check_output(command, text=True, env=os.environ).split()

    assert [run(1), run(1), run(-1)] == [["True", "True"], ["False", "True"], ["True", "False"]]


def unevenness(problem, assignment):
    return defined_terms(traits(problem), assignment, "l1").sum()


@pytest.mark.parametrize("method", ["memetic", "wdes", "one_plus_one", "nsga2"])
@pytest.mark.parametrize("noise", [0.5, 1e-3])
def test_a_noisy_fitness_stops_the_run(method, noise):
    def noisy(problem, assignment):
        return unevenness(problem, assignment) + np.random.normal(0, noise)

    fitness = ["lwd", noisy] if method == "nsga2" else noisy
    with pytest.raises(wdes.PluginError, match=r"'noisy' is noisy.*fixed seed"):
        wdes.split(FRAME, 3, method=method, fitness=fitness, evaluations=50, seed=0)


PENALISED = {
    "added": lambda p, a: 1e9 * (len(set(a[:3])) - 1) + unevenness(p, a),
    "instead": lambda p, a: 1e9 if len(set(a[:2])) > 1 else unevenness(p, a),
    "nearly always": lambda p, a: 1e9 if len(set(a[:9])) > 1 else unevenness(p, a),
}


@pytest.mark.parametrize("case", PENALISED)
def test_a_penalty_that_would_swallow_a_scale_stops_sums_and_fronts_alone(case):
    options = {"evaluations": 20, "seed": 0}
    with pytest.raises(wdes.PluginError, match="register_constraint"):
        wdes.split(FRAME, 3, fitness={"lwd": 1, PENALISED[case]: 1}, **options)
    with pytest.raises(wdes.PluginError, match="register_constraint"):
        wdes.split(FRAME, 3, method="nsga2", fitness=["lwd", PENALISED[case]], **options)
    assert wdes.split(FRAME, 3, fitness=PENALISED[case], **options).values[0] > 0


@pytest.mark.parametrize(
    "fitness",
    [
        lambda p, a: 1e12 * unevenness(p, a),
        lambda p, a: -unevenness(p, a),
        lambda p, a: 7000 + unevenness(p, a),
        lambda p, a: float(a[0] != a[1]),
    ],
)
def test_a_large_negative_offset_or_coarse_fitness_is_no_penalty(fitness):
    assert wdes.split(FRAME, 3, fitness={"lwd": 1, fitness: 1}, evaluations=20, seed=0).values


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (lambda problem: problem.embeddings, "pass embeddings="),
        (lambda problem: problem.counts[1:], "a row for each of the 60"),
        (lambda problem: np.full(60, np.nan), "NaN"),
        (lambda problem: problem.ids, "not all numbers"),
    ],
)
def test_wrong_features_are_named(rows, message):
    wdes.register_features("wrong")(rows)
    with pytest.raises(wdes.PluginError, match=message):
        wdes.split(FRAME, fitness="wrong")


wdes.register_features("embedded", "l2")(lambda problem: problem.embeddings)


def test_embeddings_reach_a_fitness_as_given_and_by_id_and_in_inner_folds():
    vectors = 5 * np.random.default_rng(0).normal(size=(60, 16)).astype(np.float32)
    table = pd.DataFrame(vectors, index=FRAME.index).sort_index()
    options = {"fitness": "embedded", "effort": 0.01, "seed": 0}
    for more in ({"embeddings": vectors}, {"embeddings": table, "duplicates": "off", "inner": 2}):
        result = wdes.split(FRAME, 3, **options, **more)
        terms = defined_terms(vectors.astype(float), result.partition.folds, "l2")
        assert result.values[0] == pytest.approx(terms.mean())
    assert wdes.Problem(FRAME).embeddings is None


def test_a_result_shows_the_value_that_it_minimised():
    def offset(problem, assignment):
        return 7000 + assignment[0]

    result = wdes.split(FRAME, 3, method="one_plus_one", fitness=offset, evaluations=99, seed=0)
    assert "offset is 7,000" in str(result) and "offset is 7,000" in result.details()


def test_a_fitness_can_build_on_a_metric_under_groups():
    def worst_fold(problem, assignment):
        return problem.breakdown(assignment, "lwd").mean(axis=1).max()

    result = wdes.split(DATA, 3, method="one_plus_one", fitness=worst_fold, evaluations=10, seed=0)
    assert result.values[0] == pytest.approx(result.breakdown("lwd").mean(axis=1).max())
    with pytest.raises(wdes.WdesError, match="cuts a group"):
        wdes.Problem(DATA, 3, groups="group").breakdown(np.arange(60) % 3)
