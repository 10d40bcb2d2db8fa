"""A study at an earlier cost, the area under its curves, and analyses of any column."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import wdes_research as wdes

STORED = Path(__file__).parents[1] / "stored"
METRICS = ["lwd", "pld", "share_error", "js", "first_fold", "value", "cost", "evaluations"]


def first_fold(problem, assignment):
    return float(problem.counts[assignment == 0, 0].sum())


def searches(data, evaluations):
    configs = {
        "random": {"method": "random"},
        "climber": {"method": "one_plus_one"},
        "paper": {"method": "wdes", "population": 10, "generations": 99},
    }
    options = {"metrics": ["js", first_fold], "groups": np.arange(60) // 2, "seeds": 2, "jobs": 1}
    return wdes.ablate(data, 3, configs=configs, evaluations=evaluations, **options)


@pytest.fixture(scope="module")
def study(data):
    return searches(data.subset(np.arange(60)[::-1]), 150)


@pytest.mark.parametrize("cost", [4, 77])
def test_a_study_at_a_cost_is_the_study_with_that_budget(study, data, cost):
    earlier = study.at(120).at(cost)
    short = searches(data.subset(np.arange(60)[::-1]), cost)
    pd.testing.assert_frame_equal(earlier.runs[METRICS], short.runs[METRICS])
    assert earlier.result("paper", 1).assignment.equals(short.result("paper", 1).assignment)
    for metric in ("auc", "auc(js)", "energy"):
        means = [own.score(metric).runs[metric] for own in (earlier, short)]
        assert np.allclose(*means)
    assert earlier.histories["cost"].max() == cost
    assert f"at a cost of {cost}" in earlier.table().to_latex() + earlier.compare().to_markdown()


def test_beyond_the_end_nothing_changes(study):
    pd.testing.assert_frame_equal(study.at(1e6).runs, study.runs)


def test_fronts_at_a_cost_are_those_that_the_search_had(data):
    options = {"method": "nsga2", "local_search": False, "population": 10, "seeds": 1, "jobs": 1}
    short, long = (wdes.ablate(data, 3, generations=n, **options) for n in (3, 9))
    earlier = long.at(short.runs["cost"].item() + 0.5)
    assert earlier.fronts.equals(short.fronts) and not long.fronts.equals(short.fronts)
    for metric in ("hypervolume", "lwd", "pld", "value"):
        assert earlier.summary(metric)["mean"].item() == pytest.approx(short.runs[metric].item())
    with pytest.raises(wdes.WdesError, match="only the objectives are kept"):
        earlier.summary("share_error")
    with pytest.raises(wdes.WdesError, match="recorded nothing by then"):
        long.at(3).summary("hypervolume")
    assert "unknown" in repr(long.at(3))


@pytest.mark.parametrize(("version", "known"), [(1, "value"), (2, "value"), (3, "pld")])
def test_an_earlier_release_tells_what_it_stored_and_refuses_the_rest(tmp_path, version, known):
    study = wdes.load_study(shutil.copytree(STORED / f"{version}/study", tmp_path / "study"))
    study = study.where(method="wdes")
    first = study.histories.query("generation == 0")
    earlier = study.at(first["cost"].max())
    assert earlier.runs["lwd"].tolist() == pytest.approx(first["best"].tolist())
    assert len(earlier.summary(known)) == len(earlier.summary("auc"))
    with pytest.raises(wdes.WdesError, match=r"not stored in full|without its splits"):
        earlier.score("js") if version == 3 else earlier.compare("pld")


def test_auc_is_one_less_iohinspectors_area_over_the_convergence_curve(study, tmp_path):
    inspector = pytest.importorskip("iohinspector")
    climber = study.where(config="climber")
    climber.to_ioh(tmp_path)
    manager = inspector.DataManager()
    manager.add_folder(str(tmp_path))
    random = next(iter(climber.references.values()))["random"][0]
    runs = manager.load(monotonic=True, include_meta_data=True)
    scaled = inspector.metrics.transform_fval(runs, lb=0, ub=random, scale_log=False)
    area = inspector.metrics.get_aocc(scaled, 150)["AOCC"].item()
    # They count the first value from a cost of 0 on, and we from when it is known.
    assert 1 - climber.summary("auc")["mean"].item() == pytest.approx(area, abs=0.2 / 150)


def test_a_run_that_ends_early_keeps_its_value_to_the_end_of_the_budget(study):
    random = next(iter(study.references.values()))["random"][0]
    runs = study.where().score("auc").runs.query("config == 'random'")
    assert np.allclose(runs["auc"], (1 + 149 * np.minimum(runs["lwd"] / random, 1)) / 150)


def test_any_numeric_column_is_analysed_but_not_carried_to_another_cost(study):
    own = study.where(config=["climber", "paper"])
    own.runs["mine"] = 2 * own.runs["lwd"]
    some = own.rename({"paper": "P"}).where(seed=1)
    assert some.summary("mine")["mean"].tolist() == (2 * some.summary("lwd")["mean"]).tolist()
    with pytest.raises(wdes.WdesError, match="as they ended"):
        own.at(20).summary("mine")
    with pytest.raises(wdes.WdesError, match="no numbers"):
        own.summary("stopped")


def test_a_history_column_stands_for_its_last_value_and_who_lacks_it_is_named(study):
    with pytest.warns(wdes.WdesWarning, match="random has runs without diversity"):
        summary = study.summary("diversity")
    last = study.histories.query("config == 'paper'").groupby("seed")["diversity"].last()
    assert summary["mean"].tolist() == pytest.approx([0, last.mean()])


def test_a_printed_study_shows_what_its_runs_minimised(data):
    study = wdes.ablate(data, 3, method="random", fitness=first_fold, seeds=1, jobs=1)
    assert f"{study.runs['value'].item():,.0f}" in repr(study) and "first_fold" in repr(study)
