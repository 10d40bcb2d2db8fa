"""Statistics claim no more than the runs show. The responses are synthetic, with known effects."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import wdes_research as wdes
from wdes_research.studies.analysis import statistics
from wdes_research.studies.analysis.friedman import friedman

SAMPLES = st.lists(st.integers(0, 4), min_size=2, max_size=6).map(np.array)
GRID = {"population": [2, 3], "mutation": ["swap", "shuffle", "move"], "elitism": [0, 1]}


@given(SAMPLES, SAMPLES)
def test_the_rank_test_counts_every_order(ours, theirs):
    exact = stats.mannwhitneyu(ours, theirs, method=stats.PermutationMethod(np.inf)).pvalue
    assert statistics.rank_test(ours, theirs) == pytest.approx(exact)


@pytest.mark.parametrize("seeds", [3, 5, 6, 10, 30])
def test_intervals_hold_the_truth_or_are_not_given(seeds):
    samples = np.random.default_rng(0).normal(size=(300, 2, seeds))
    medians = np.array([statistics.median_interval(ours) for ours, _ in samples])
    assert np.isnan(medians).all() if seeds < 6 else np.mean(medians.prod(axis=1) < 0) > 0.92
    _, low, high = np.transpose([statistics.a12(ours, theirs + 1) for ours, theirs in samples])
    truth = stats.norm.cdf(0.5**0.5)
    assert np.mean((low < truth) & (truth < high)) > 0.92


def test_friedmans_test_is_exact_on_few_datasets():
    assert friedman(pd.DataFrame([[1, 1], [2, 2], [3, 3]]), 0.05).p == pytest.approx(1 / 6)


@pytest.fixture(scope="module")
def factorial():
    data = wdes.synthetic(12, 2)
    return wdes.ablate(data, 2, method="wdes", generations=1, grid=GRID, seeds=8, jobs=1)


def with_response(study, rng, main=0.0, pair=0.0):
    """Noise that differs by configuration and is shared within a seed, and two known effects."""
    study = study.where()
    large, swaps = (study.runs["population"] == 3) - 0.5, (study.runs["elitism"] == 1) - 0.5
    noise = rng.normal(size=96) * np.where(study.runs["mutation"] == "swap", 1.5, 0.5)
    noise += 0.4 * rng.normal(size=8)[study.runs["seed"]]
    study.runs["lwd"] = 100 + 2 * main * large + 4 * pair * large * swaps + noise
    return study


def test_anova_recovers_the_shares(factorial):
    rng, terms = np.random.default_rng(0), [*GRID, *map(":".join, itertools.combinations(GRID, 2))]
    tables = [with_response(factorial, rng, 3, 2).anova().set_index("term") for _ in range(200)]
    assert list(tables[0].index) == [*terms, "higher", "seeds"]
    assert tables[0]["share"].sum() == pytest.approx(1)
    total = 9 + 4 + (2.25 + 2 * 0.25) / 3 + 0.16
    for term, truth in (("population", 9 / total), ("population:elitism", 4 / total)):
        rows = pd.DataFrame([table.loc[term] for table in tables])
        assert rows["share"].mean() == pytest.approx(truth, abs=0.015) and rows["p"].max() < 1e-3
        assert ((rows["low"] < truth) & (truth < rows["high"])).mean() >= 0.85


def test_its_p_values_keep_their_level_where_there_is_no_effect(factorial):
    rng = np.random.default_rng(1)
    p = np.array([with_response(factorial, rng).anova()["p"][:-1] for _ in range(150)])
    assert 0.025 < np.mean(p < 0.05) < 0.07 and np.mean(p < 0.05, axis=0).max() < 0.11


def test_it_says_what_the_design_cannot_separate(data):
    study = wdes.ablate(
        data, 2, method="wdes", population=2, generations=1, vary=GRID, seeds=3, jobs=1
    )
    with pytest.warns(wdes.WdesWarning, match="cannot tell population:mutation"):
        assert study.anova().set_index("term")["share"].isna().sum() == 3


def test_a_main_effect_that_an_interaction_overturns_is_marked(factorial):
    study = with_response(factorial, np.random.default_rng(0), 3, 4)
    marks = study.effects().set_index("factor")["overturned_by"]
    assert marks["population"].startswith("elitism=0 (-") and not any(marks["mutation"])
    changes = study.effects(by="elitism").query("factor == 'population'").set_index("elitism")
    assert changes["change"].tolist() == pytest.approx([-2 / 101, 14 / 93], abs=0.01)
    assert not any(
        with_response(factorial, np.random.default_rng(0), 3).effects()["overturned_by"][:1]
    )


def test_where_takes_some_runs_with_their_added_metrics(factorial):
    some = factorial.where().score("js").where({"mutation": ["swap", "move"]}, population=2, seed=1)
    assert len(some.runs) == 4 and some.runs["js"].notna().all()
    with pytest.raises(wdes.WdesError, match="Did you mean 'swap'"):
        factorial.where(mutation="swop")


def test_unequal_costs_are_said_in_tables_and_plots_beside_other_notes(data):
    configs = {
        "short": {"method": "wdes", "evaluations": 50},
        "long": {"method": "one_plus_one", "evaluations": 500},
    }
    study = wdes.ablate(data, 2, configs=configs, seeds=2, jobs=1)
    assert [note[:12] for note in study.notes] == ["The costs di", "No operator "]
    for table in (study.summary(), study.compare(), study.table(), study.ranks()):
        for text in (repr(table), table.to_latex(), table.to_markdown(), table._repr_html_()):
            assert "The costs differ" in text
    for plot in (wdes.plot.convergence, wdes.plot.comparison, wdes.plot.ecdf):
        assert any("The costs differ" in text.get_text() for text in plot(study).texts)


def test_indicators_against_a_given_front_do_not_depend_on_the_others(data, tmp_path):
    options = {"local_search": False, "evaluations": 200, "seeds": 2, "jobs": 1}
    every = wdes.ablate(data, 3, grid={"method": ["nsga2", "spea2", "partition_ga"]}, **options)
    every.reference_front().to_csv(path := tmp_path / "front.csv", index=False)
    for method, front in (("nsga2", path), ("spea2", every.reference_front()[["pld", "lwd"]])):
        wdes.ablate(data, 3, method=method, reference_front=front, out=tmp_path / method, **options)
        alone, columns = (
            wdes.load_study(tmp_path / method).runs,
            ["igd_plus", "epsilon", "hypervolume"],
        )
        assert np.allclose(alone[columns], every.runs.query("method == @method")[columns])
    with pytest.raises(wdes.WdesError, match="a column for each of lwd, pld"):
        wdes.ablate(data, 3, method="nsga2", reference_front=pd.DataFrame({"lwd": [1]}), **options)
