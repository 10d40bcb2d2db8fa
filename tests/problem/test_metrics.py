import importlib.util

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wdes_research as wdes
from tests import plain
from wdes_research.problem.bound import lower_bounds
from wdes_research.problem.profile import Profile, entropy


def test_a_case_worked_out_from_the_definitions():
    problem = wdes.Problem([[4, 0], [2, 2], [1, 3], [1, 3]], 2)
    assert Profile.of(problem.space, np.array([0, 0, 1, 1])).metrics() == pytest.approx(
        {
            "sd": 0,
            "pld": (2 + 2 / 3) / 2,  # odds of 3 and 1/3 against 1
            "lwd": 1,
            "lwd_cumulative": 0.25,
            "lwd_relative": 0.5,
            "share_error": 0.5,
            "missing": 0,
        }
    )


@given(plain.problems(groups=False), plain.seeds)
def test_metrics_agree_with_scipy_and_the_definitions(problem, seed):
    genes = problem.random_genes(np.random.default_rng(seed))
    expected = plain.metrics(problem.counts, genes, problem.ratios)
    assert Profile.of(problem.space, problem.encode(genes)).metrics() == plain.close(expected)


@pytest.mark.parametrize("table", ["camvid11", "ccp", "magnetic_tile_approx", "cityscapes"])
def test_metrics_and_bound_agree_with_the_referee(real, table):
    if not (real.parent / "referee.py").exists():
        pytest.skip("no referee.py beside WDES_DATA")
    spec = importlib.util.spec_from_file_location("referee", real.parent / "referee.py")
    spec.loader.exec_module(referee := importlib.util.module_from_spec(spec))
    data = wdes.load(real / f"counts/{table}.csv")
    for ratios in ([1] * 10, [70, 15, 15]):
        result = wdes.split(
            data, ratios=dict(enumerate(ratios)), seed=0, effort=0.01, groups="none"
        )
        folds = result.assignment.astype(int).to_numpy()
        assert result.metrics == pytest.approx(
            referee.score(1.0 * data.counts, folds, ratios), rel=1e-9
        )
        bound = referee.lower_bound(data.counts, result.sizes).mean()
        assert result.bounds["lwd"] == pytest.approx(bound, rel=1e-9)


@given(plain.tables(5, 7), st.sampled_from([(1, 1), (1, 1, 1), (3, 1), (3, 1, 1)]))
def test_no_split_beats_the_bound(counts, ratios):
    problem = wdes.Problem(counts, ratios=dict(enumerate(ratios)))
    profiles = [
        Profile.of(problem.space, problem.encode(genes)) for genes in plain.every_split(problem)
    ]
    for name, bound in lower_bounds(problem.space, problem.sizes).items():
        best = min(profile.metric(name) for profile in profiles)
        assert bound <= best * (1 + 1e-9) + 1e-12
        if len(problem.classes) == 1 and len(set(problem.sizes)) == 1:
            assert bound == pytest.approx(best)


@pytest.mark.parametrize(
    ("counts", "undefined", "cause"),
    [
        ([[1], [2], [3], [4]], {"pld"}, "one class"),
        ([[1, 0], [2, 0], [3, 0], [4, 1]], {"pld"}, "holds only"),
        ([[0, 0], [0, 0], [0, 0], [4, 1]], {"pld", "share_error", "lwd_cumulative"}, "no labelled"),
    ],
)
def test_an_undefined_metric_is_none_with_its_cause(counts, undefined, cause):
    with pytest.warns(wdes.WdesWarning, match=cause):
        result = wdes.split(counts, 2, seed=0)
    assert {name for name, value in result.metrics.items() if value is None} == undefined


def test_the_breakdown_adds_up_to_the_metric(data):
    result = wdes.split(data, 4, method="random", seed=0)
    for name in ("sd", "lwd", "lwd_relative", "pld", "share_error"):
        assert result.breakdown(name).to_numpy().mean() == pytest.approx(result.metrics[name])
    assert result.breakdown("lwd").shape == (4, 5)


def test_entropy_is_in_bits():
    assert entropy(np.array([2, 1, 1, 0])) == 1.5
