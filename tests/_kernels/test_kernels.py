"""Each annealing kernel is held to the plain value of the fitness that it prices."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import wasserstein_distance

import wdes_research as wdes
from tests import plain
from wdes_research._kernels.columns import Gauge, _measure_few, parts, sort_columns
from wdes_research._kernels.lanes import LANES
from wdes_research._kernels.sizes import fit_sizes
from wdes_research._kernels.swaps import _anneal
from wdes_research._kernels.walk import walk
from wdes_research.annealing import neighbourhoods, tables
from wdes_research.annealing.meter import Meter
from wdes_research.annealing.schedule import Schedule
from wdes_research.fitness.objective import objectives
from wdes_research.fitness.specs import fitness_specs
from wdes_research.problem.genes import is_valid, random_genes
from wdes_research.problem.profile import Profile


@wdes.register_fitness("kernel_totals", on="totals")
def squares(totals, sizes):
    return ((totals[:, 1] / sizes) ** 2).sum() / 1e6


def rows(problem):
    noise = np.random.default_rng(0).normal(size=(len(problem.ids), 2))
    return np.column_stack([noise, problem.counts[:, 1] > 0, np.full(len(noise), 3)])


for distance in ("l1", "l2", "wasserstein"):
    wdes.register_features(f"kernel_{distance}", distance)(rows)

FITNESSES = [
    *("kernel_l1", "kernel_l2", "kernel_wasserstein", "kernel_wasserstein=1,covariates=1,lwd=1"),
    *("lwd", "lwd_relative", "lwd_cumulative", "pld", "share_error", "missing", "balanced"),
    *("js", "energy", "lwd=1,pld=2,sd=1,covariates=1", "lwd=1,js=1,energy=1,kernel_totals=1"),
]


def prepared(fitness, seed, constraint=False, **options):
    data = wdes.synthetic(48, 5, rarity=0.07, groups=16, seed=seed)
    rng = np.random.default_rng(seed)
    if "covariates" in fitness:
        options |= {"metadata": {"loss": rng.normal(size=48)}, "balance": "loss"}
    problem = wdes.Problem(data, ratios={"train": 3, "val": 2, "test": 2}, **options)
    goal = objectives(problem, fitness_specs(fitness))[0]
    land = neighbourhoods.Landscape(goal, constraint, None, Meter(None, None), 1)
    return land, random_genes(problem.space, rng), rng


def value(land, genes):
    return land.objective.value(Profile.of(land.space, genes))


@pytest.mark.parametrize("fitness", FITNESSES)
@pytest.mark.parametrize("groups", [None, np.r_[np.arange(12) // 3, 4:40]])
@pytest.mark.parametrize("seed", range(2))
def test_swap_deltas_add_up_to_the_true_change(fitness, groups, seed, monkeypatch):
    land, genes, rng = prepared(fitness, seed, groups=groups)
    before, changes = genes.copy(), []
    monkeypatch.setattr(land, "check", changes.append)
    neighbourhoods.Swaps(land).anneal(genes, Schedule(0.002, (0, 0.2), (0, 1)), rng)
    assert is_valid(land.space, genes)
    assert fitness == "missing" or (genes != before).any()
    start = value(land, before)
    assert start + sum(changes) == pytest.approx(value(land, genes), rel=1e-3, abs=1e-5 * start)


@pytest.mark.parametrize("fitness", FITNESSES)
@pytest.mark.parametrize("groups", [None, "group"])
def test_the_walks_running_cost_follows_the_true_one(fitness, groups):
    land, genes, rng = prepared(fitness, 0, groups=groups, size_tolerance=0.1)
    mover, offsets, seen = neighbourhoods.Walk(land, 1e7, True), [], {genes.tobytes()}
    for _ in range(3):
        _, gaps, cost = mover.at_stage(genes, 0.0, 500, 1e6, mover.thermostat, rng)
        offsets.append(cost + gaps - value(land, genes))
        seen.add(genes.tobytes())
    assert len(seen) > 1 and is_valid(land.space, genes)
    assert np.ptp(offsets) <= 1e-4 * value(land, genes) + 1e-12


@given(plain.seeds)
def test_coverage_as_a_constraint_never_worsens_however_hot(seed):
    land, genes, rng = prepared("lwd", seed, constraint=True)
    before = plain.shortfall(Profile.of(land.space, genes.copy()))
    with mock.patch.object(neighbourhoods, "HOT", 1e9):
        neighbourhoods.Swaps(land).anneal(genes, Schedule(0.002, (0, 0.1), (0, 1)), rng)
    assert plain.shortfall(Profile.of(land.space, genes)) <= before


def test_merged_levels_still_lead_downhill(monkeypatch):
    monkeypatch.setattr(tables, "SWAP_LEVELS", 16)
    result = wdes.split(wdes.synthetic(1000, 4, rarity=0.3), 5, fitness="lwd", seed=0, effort=0.05)
    assert result.metrics["lwd"] < 0.6 * result.random_metrics["lwd"]


@given(plain.requests(), st.sampled_from(["memetic", "wdes", "ips"]))
def test_no_input_makes_a_kernel_compile_again(request, method):
    wdes.split(request[0], **request[1], method=method, effort=0.02, seed=0)
    assert max(len(k.signatures) for k in (_measure_few, fit_sizes, _anneal, walk)) == 1


@given(
    plain.tables(LANES + 3, 60), st.sampled_from([2, 7, LANES, LANES + 1, LANES + 3]), plain.seeds
)
def test_few_folds_and_many_are_measured_as_scipy_does(counts, n_folds, seed):
    rng = np.random.default_rng(seed)
    folds = rng.permutation(np.r_[:n_folds, rng.integers(n_folds, size=len(counts) - n_folds)])
    gauge = Gauge(sort_columns(counts.T), np.arange(len(counts)), n_folds)
    sizes, distance, totals, present = parts(gauge(np.array([folds[::-1], folds]))[1])
    for k in range(n_folds):
        own = counts[folds == k]
        expected = list(map(wasserstein_distance, own.T, counts.T))
        assert distance[k] == pytest.approx(expected, rel=1e-9, abs=1e-12 * counts.max())
        assert (sizes[k], *totals[k], *present[k]) == (len(own), *own.sum(0), *(own > 0).sum(0))
