"""What a paper needs of a study: kept splits, tables, tests, fronts and tuning."""

import json
import shutil
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
from hypothesis import given
from scipy import stats

import wdes_research as wdes
from tests import plain
from wdes_research.studies import cache, store
from wdes_research.studies.analysis import encoding

CONFIGS = {
    "Random": {"method": "random"},
    "50% & co_": {"method": "wdes", "evaluations": 150, "population": 10},
    "Ours": {"method": "anneal", "fitness": "lwd", "effort": 0.02},
}


def first_fold(problem, assignment):
    return float(problem.counts[assignment == 0, 0].sum())


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    out = tmp_path_factory.mktemp("paper")
    data = {f"d{n}": wdes.synthetic(40, 4, seed=n).subset(np.arange(40)[::-1]) for n in range(3)}
    options = {"configs": CONFIGS, "metrics": ["js", first_fold], "out": out, "jobs": 1}
    return wdes.ablate(data, 3, seeds=5, **options), out, data


def test_any_fitness_scores_the_kept_splits_also_after_loading(stored):
    study, out, data = stored
    loaded = wdes.load_study(out)
    pd.testing.assert_frame_equal(loaded.runs, study.runs)
    assert loaded.histories.equals(study.histories)
    result = loaded.result("Ours", seed=3, dataset="d1")
    assert result.assignment.equals(wdes.split(data["d1"], 3, seed=3, **CONFIGS["Ours"]).assignment)
    row = loaded.score("energy").runs.query("config == 'Ours' and seed == 3 and dataset == 'd1'")
    assert row["first_fold"].item() == data["d1"].counts[result.indices(0), 0].sum()
    audit = wdes.audit(data["d1"], result, metrics="energy")
    assert row["energy"].item() == pytest.approx(audit.metrics["energy"])
    assert len(loaded.compare("energy")) == 9


@given(plain.problems())
def test_a_problem_is_stored_whole(problem):
    again = encoding.read_problem(json.loads(json.dumps(encoding.write_problem(problem))))
    assert encoding.write_problem(again) == encoding.write_problem(problem)
    assert (again.counts == problem.counts).all() and (again.units == problem.units).all()


def test_a_study_of_the_first_release_says_what_it_lacks(tmp_path):
    study = wdes.load_study(
        shutil.copytree(Path(__file__).parents[1] / "stored/1/study", tmp_path / "s")
    )
    assert "without its splits" in repr(study) and len(study.table())
    with pytest.raises(wdes.WdesError, match="without its splits"):
        study.score("js")


def test_a_large_study_opens_from_its_cache_until_a_run_changes(stored, tmp_path, monkeypatch):
    out = shutil.copytree(stored[1], tmp_path / "s")
    monkeypatch.setattr(cache, "FEWEST_RUNS", 1)
    first = wdes.load_study(out)
    with monkeypatch.context() as patch:
        patch.setattr(store.Store, "get", lambda *_: pytest.fail("read a run"))
        again = wdes.load_study(out)
    assert again.runs.equals(first.runs) and again.histories.equals(first.histories)
    next((out / "runs").iterdir()).unlink()
    assert len(wdes.load_study(out).runs) == len(first.runs) - 1


def test_the_table_marks_the_best_and_keeps_names_as_text(stored):
    table = stored[0].table(["lwd", "js"])
    cells = table.set_index(["dataset", "config"])["lwd"]
    own = stored[0].runs.query("dataset == 'd0' and config == 'Ours'")["lwd"]
    best = cells["d0", "Ours"]
    assert (best.value, best.spread) == pytest.approx((own.mean(), own.std()))
    assert (best.best, best.mark, cells["d0", "Random"].best) == (True, "+", False)
    assert r"50\% \& co\_" in table.to_latex() and r"\textbf{" in table.to_latex()
    assert "&amp; co_" in table._repr_html_() and "**" in table.to_markdown()


def test_labels_are_short_and_the_long_ones_still_name_a_baseline(data):
    configs = [{"method": "random"}, {"method": "wdes", "mutation_prob": 1 / 3}]
    study = wdes.ablate(data, 3, configs=configs, evaluations=20, seeds=2, jobs=1)
    assert study.runs["config"].unique().tolist() == ["random", "wdes/lwd, mutation_prob=0.3333"]
    assert study.compare(baseline="random/lwd").equals(study.compare(baseline="random"))


def test_friedman_agrees_with_scipys_permutation_test(stored):
    medians = stored[0].runs.pivot_table("lwd", "config", "dataset", "median")
    test = stored[0].friedman("lwd")
    exact = stats.permutation_test(
        medians.to_numpy(),
        lambda *samples: stats.friedmanchisquare(*samples).statistic,
        permutation_type="samples",
        alternative="greater",
    )
    assert test.p == pytest.approx(exact.pvalue)
    assert test.ranks.index[0] == "Ours"
    assert test.critical_difference == pytest.approx(2.343 * (12 / 18) ** 0.5, rel=1e-3)


def test_a_missed_target_is_charged_to_the_successes(stored):
    study, name = stored[0], "50% & co_"
    runs = study.histories.query("dataset == 'd0' and config == @name")
    target = runs.groupby("seed")["best"].min().median()
    hit = runs[runs["best"] <= target].groupby("seed")["evaluations"].min()
    rows = study.time_to_target("lwd", target).set_index(["dataset", "config"])
    successes, ert = rows.loc[("d0", name), ["successes", "ert"]]
    assert successes == 3 and 2 * 150 / 3 < ert <= (hit.sum() + 2 * 150) / 3  # hits precede rows
    assert np.isinf(study.time_to_target("lwd", -1)[["ert", "median"]]).all(axis=None)


def test_a_weighted_sum_is_set_against_fronts(data):
    configs = {
        "front": {"method": "nsga2"},
        "sum": {"method": "anneal", "fitness": "lwd=1,js=1"},
        "chance": {"method": "random"},
    }
    configs["front"]["fitness"] = ["lwd", "js"]
    study = wdes.ablate(data, 3, configs=configs, effort=0.05, seeds=3, jobs=1)
    for metric in ("hypervolume", "igd_plus", "epsilon"):
        assert study.ranks(metric)["config"].tolist()[2] == "chance"
    assert study.result("front", seed=1).front.to_numpy().tolist() == (
        study.fronts.query("seed == 1")[["lwd", "js"]].to_numpy().tolist()
    )
    for ax in (wdes.plot.pareto(study), wdes.plot.attainment(study)):
        named = [text.get_text() for text in (*ax.get_legend().get_texts(), *ax.texts)]
        assert named[:2] == ["front", "sum"] and "chance" in "".join(named[2:])
    assert wdes.plot.attainment(study, difference=("front", "sum")).collections


def test_plots_over_datasets_have_one_legend_and_keep_colours(stored):
    axes = wdes.plot.convergence(stored[0])
    assert len(axes[0].figure.legends) == 1 and not any(ax.get_legend() for ax in axes)
    assert len({(own.get_label(), own.get_color()) for ax in axes for own in ax.lines[:3]}) == 3
    assert wdes.plot.convergence(stored[0], y="diversity", dataset="d0").get_ylabel() == "Diversity"
    curves = {own.get_label(): own.get_ydata()[-1] for own in wdes.plot.ecdf(stored[0]).lines}
    assert curves["Ours"] > curves["Random"]
    assert "Friedman" in wdes.plot.critical_difference(stored[0]).get_title()


@pytest.mark.parametrize(
    "name",
    sorted(set(wdes.plot.__all__) - {"heatmap", "distribution", "interaction", "live", "style"}),
)
def test_a_source_of_the_wrong_kind_is_refused(name, data):
    with pytest.raises(wdes.WdesError, match="not a Dataset"):
        getattr(wdes.plot, name)(data)


TUNING = {
    "space": {"population": (4, 60), "mutation": ["swap", "shuffle"], "mutation.k": (1, 3)},
    **{"evaluations": 60, "seeds": 1, "confirm": 2, "jobs": 1},
}


def test_a_resumed_tuning_equals_an_unbroken_one(data, tmp_path):
    whole = wdes.tune(data, 3, trials=13, **TUNING)
    for trials in (11, 13):
        resumed = wdes.tune(data, 3, trials=trials, out=tmp_path, **TUNING)
    assert resumed.trials.equals(whole.trials) and resumed.best == whole.best
    assert whole.trials["ratio"].min() < 1 and whole.importance().sum() == pytest.approx(1)
    assert whole.confirmation.runs["seed"].min() > 0 and wdes.plot.importance(whole).patches
    assert wdes.split(data, 3, **whole.best).history["evaluations"].iloc[-1] == 60


def test_pruning_reaches_optuna(data):
    def prune(row):
        raise optuna.TrialPruned

    study = optuna.create_study()
    study.optimize(lambda trial: wdes.split(data, method="wdes", callbacks=prune).values[0], 1)
    study.optimize(lambda trial: wdes.ablate(data, method="wdes", callbacks=prune, jobs=1), 1)
    assert [trial.state.name for trial in study.trials] == ["PRUNED"] * 2


@pytest.mark.parametrize(
    "space",
    [{}, {"populaton": (1, 2)}, {"population": (5, 2)}, {"mutation": ["swp"]}, {"effort": (1, 2)}],
)
def test_a_bad_space_is_refused(data, space):
    with pytest.raises(wdes.WdesError):
        wdes.tune(data, 3, space=space)
