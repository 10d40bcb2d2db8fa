"""Studies grow and join, and keep what was added to them."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import wdes_research as wdes

BASE = {"folds": 3, "method": "wdes", "population": 6, "evaluations": 24, "seeds": 2, "jobs": 1}


@pytest.fixture
def ablate(data):
    return lambda source=data, **changes: wdes.ablate(source, **{**BASE, **changes})


def by_levels(study, *factors):
    keys = ["dataset", *factors, "seed"]
    return study.runs.set_index(keys)["lwd"].sort_index()


def named_mine(source):
    names = {"__name__": "__main__"}
    exec(f"def mine(problem, genes): return float({source})", names)
    return names["mine"]


def test_the_parts_of_a_grid_add_up_to_it(ablate):
    grid = {"mutation": ["swap", "shuffle"], "selection.size": [3, 5]}
    whole = ablate(grid=grid, seeds=3)
    parts = [
        ablate(grid={"selection.size": [3, 5]}, mutation="swap", seeds=3),
        ablate(),
        ablate(seeds=[1, 2]),
        ablate(grid={"selection.size": [5]}, seeds=3),
    ]
    joined = sum(parts)
    assert by_levels(joined, *grid).equals(by_levels(whole, *grid))
    assert joined.runs["config"].nunique() == 4 and "#" not in repr(joined)
    effects = [own.effects().set_index("factor")["change"].sort_index() for own in (joined, whole)]
    pd.testing.assert_series_equal(*effects)
    pd.testing.assert_frame_equal((whole + whole).runs, whole.runs)


def test_datasets_are_known_by_their_counts_and_configurations_by_their_settings(ablate, data):
    other = wdes.synthetic(40, 3)
    joined = ablate({"a": data}) + ablate({"b": other}) + ablate({"again": data}, seeds=3)
    assert joined.runs.groupby(["dataset", "config"]).size().tolist() == [3, 2]
    with pytest.raises(wdes.WdesError, match="has no run on b"):
        (joined + ablate({"a": data}, mutation="swap")).ranks()


def test_a_study_joins_one_that_varies_its_problem(ablate):
    joined = ablate(grid={"folds": [3, 4]}) + ablate(mutation="swap")
    assert joined.where(mutation="swap").runs["folds"].tolist() == [3, 3]


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"folds": 4}, "folds or parts differ"),
        ({"groups": np.arange(60) // 2}, "groups differ"),
        ({"class_weights": {"class_1": 9}}, "class weights differ"),
        ({"grid": {"folds": [4, 5]}}, "only one of them varies folds"),
        ({"source": wdes.synthetic(40, 3)}, "with other counts"),
        ({"metrics": named_mine("genes[1]"), "seeds": [7, 8, 9]}, "named 'mine' differ"),
    ],
)
def test_studies_that_cannot_be_compared_are_refused(ablate, changes, reason):
    with pytest.raises(wdes.WdesError, match=reason):
        ablate(metrics=named_mine("genes[0] + 9")) + ablate(**changes)


def test_studies_cut_at_different_costs_are_refused(ablate):
    with pytest.raises(wdes.WdesError, match="different costs"):
        ablate().at(10) + ablate()


def test_an_edited_plugin_is_another_configuration(ablate):
    joined = ablate(fitness=named_mine("genes[0]")) + ablate(fitness=named_mine("genes[1]"))
    assert joined.runs["config"].nunique() == 2 and len(joined.runs) == 4
    with pytest.raises(wdes.WdesError, match="its own value"):
        joined.compare("value")


def test_a_metric_of_one_is_measured_on_the_runs_of_the_other(ablate):
    mine = named_mine("genes[:9].sum()")
    joined = ablate(metrics=mine) + ablate(mutation="swap")
    assert (
        joined.runs["mine"][2:].tolist()
        == ablate(mutation="swap", metrics=mine).runs["mine"].tolist()
    )


def test_a_folder_opens_with_all_its_designs_and_added_metrics(ablate, tmp_path):
    mine = named_mine("genes[:9].sum()")
    ablate(out=tmp_path)
    scored = wdes.load_study(tmp_path).score(["js", mine])
    assert ablate(out=tmp_path).runs["mine"].equals(scored.runs["mine"])
    ablate(mutation="swap", out=tmp_path)
    assert len(wdes.load_study(tmp_path).runs) == 2
    every = wdes.load_study(tmp_path, designs="all")
    assert every.runs["mutation"].tolist() == ["shuffle"] * 2 + ["swap"] * 2
    assert every.runs["js"].notna().all() and every.runs["mine"][:2].equals(scored.runs["mine"])
    with pytest.raises(wdes.WdesError, match=r"Give it to study\.score"):
        every.compare("mine")
    every.score(mine)
    assert len(wdes.load_study(tmp_path, designs="all").compare("mine")) == 2


def test_an_edited_metric_is_never_mixed_with_its_old_values(ablate, tmp_path):
    study = ablate(out=tmp_path, metrics=named_mine("1"))
    study.where(seed=0).score(named_mine("2"))
    assert wdes.load_study(tmp_path).runs["mine"].fillna(0).tolist() == [2, 0]


@pytest.mark.parametrize("version", [1, 2, 3])
def test_an_earlier_release_opens_with_all_its_designs(tmp_path, version):
    folder = shutil.copytree(Path(__file__).parents[1] / f"stored/{version}/study", tmp_path / "s")
    every = wdes.load_study(folder, designs="all")
    pd.testing.assert_frame_equal(every.runs, wdes.load_study(folder).runs)


@pytest.mark.parametrize("ended", [0, 3])
def test_an_interrupted_study_gives_the_runs_that_have_ended(ablate, ended):
    starts = []

    def interrupt(row):
        starts.extend([1] * (row["generation"] == 0))
        if len(starts) > ended:
            raise KeyboardInterrupt

    options = {"grid": {"mutation": ["swap", "shuffle"]}, "seeds": 5, "callbacks": [interrupt]}
    if not ended:
        with pytest.raises(KeyboardInterrupt):
            ablate(**options)
        return
    with pytest.warns(wdes.WdesWarning, match="interrupted"):
        study = ablate(**options)
    assert study.runs["seed"].tolist() == [0, 1, 0] and "7 of the study's 10" in repr(study)
    assert study.runs["cost"].tolist() == [24] * 3
