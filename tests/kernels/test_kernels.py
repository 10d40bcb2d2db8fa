"""Each annealing kernel is held to the plain value of the fitness that it prices."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wdes_research as wdes
from tests import plain
from wdes_research.fitness.objective import objectives, recipes
from wdes_research.kernels.columns import measure
from wdes_research.kernels.jit import new_stream
from wdes_research.kernels.sizes import fit_sizes
from wdes_research.kernels.swaps import anneal_swaps
from wdes_research.kernels.walk import walk
from wdes_research.metrics.coverage import shortfall
from wdes_research.metrics.profile import Profile
from wdes_research.problem.genes import is_valid, random_genes
from wdes_research.search import tables

FITNESSES = [
    *("lwd", "lwd_relative", "lwd_cumulative", "pld", "share_error", "missing", "balanced"),
    "lwd=1,pld=2,sd=1,covariates=1",
]


def prepared(fitness, seed, constraint=False, **options):
    data = wdes.synthetic(48, 5, rarity=0.07, groups=16, seed=seed)
    rng = np.random.default_rng(seed)
    if "covariates" in fitness:
        options |= {"metadata": {"loss": rng.normal(size=48)}, "balance": "loss"}
    problem = wdes.Problem(data, ratios={"train": 3, "val": 2, "test": 2}, **options)
    terms = objectives(problem, recipes(fitness))[0].terms
    weights = (
        tables.share_weights(problem, terms),
        tables.coverage_weights(problem, terms, constraint),
    )
    return problem, terms, weights, random_genes(problem, rng), new_stream(rng)


@pytest.mark.parametrize("fitness", FITNESSES)
@pytest.mark.parametrize("seed", range(3))
def test_swap_deltas_add_up_to_the_true_change(fitness, seed):
    problem, terms, weights, before, stream = prepared(fitness, seed)
    genes, start = before.copy(), terms.value(Profile.of(problem, before))
    own = tables.swap_tables(problem, terms)
    _, change = anneal_swaps(
        own, *weights, before, genes, np.arange(3), start + 1, 1e5, 8, 4, stream
    )
    assert is_valid(problem, genes)
    assert fitness == "missing" or (genes != before).any()
    assert start + change == pytest.approx(terms.value(Profile.of(problem, genes)), rel=1e-4)


@pytest.mark.parametrize("fitness", FITNESSES)
@pytest.mark.parametrize("groups", [None, "group"])
def test_the_walks_running_cost_is_the_true_one(fitness, groups):
    problem, terms, weights, genes, stream = prepared(fitness, 0, groups=groups, size_tolerance=0.1)
    totals, sizes, before = np.zeros((3, 5)), np.zeros(3, np.int64), genes.copy()
    state = genes, totals, sizes, 0, 0.0, 500, 0.3, 0.1, np.zeros(1), stream
    _, gaps, cost = walk(tables.walk_tables(problem, terms), *weights, *state)
    profile = Profile.of(problem, genes)
    allowed = np.sum(terms.missing * profile.allowance)
    assert (genes != before).any() and is_valid(problem, genes)
    assert (totals == profile.totals).all() and (sizes == profile.sizes).all()
    assert cost + gaps - allowed == pytest.approx(terms.value(profile), rel=1e-5)


@given(plain.seeds)
def test_coverage_as_a_constraint_never_worsens_however_hot(seed):
    problem, terms, weights, before, stream = prepared("lwd", seed, constraint=True)
    genes, own = before.copy(), tables.swap_tables(problem, terms)
    anneal_swaps(own, *weights, before, genes, np.arange(3), 1e9, 1e5, 8, 1, stream)
    assert shortfall(Profile.of(problem, genes)) <= shortfall(Profile.of(problem, before))


def test_merged_levels_still_lead_downhill(monkeypatch):
    monkeypatch.setattr(tables, "SWAP_LEVELS", 16)
    result = wdes.split(wdes.synthetic(1000, 4, rarity=0.3), 5, fitness="lwd", seed=0, effort=0.05)
    assert result.metrics["lwd"] < 0.6 * result.random_metrics["lwd"]


@given(plain.requests(), st.sampled_from(["memetic", "wdes", "ips"]))
def test_no_input_makes_a_kernel_compile_again(request, method):
    wdes.split(request[0], **request[1], method=method, effort=0.02, seed=0)
    assert [len(k.signatures) for k in (measure, fit_sizes, anneal_swaps, walk)] == [1] * 4
