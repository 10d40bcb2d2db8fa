"""What was released stays. Never edit `stored/`; a change to `surface.txt` needs the changelog."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import wdes_research as wdes
from tests import plain, surface


@pytest.fixture
def stored(tmp_path):
    """Files in format version 1, made from a synthetic table."""
    return Path(shutil.copytree(Path(__file__).parent / "stored/1", tmp_path / "stored"))


def test_the_public_interface_only_grows_and_only_on_purpose():
    now, listed = surface.current(), surface.stored()
    assert not listed - now - surface.RESPELT, "these are gone or changed"
    assert not now - listed, "make these private, or list them with: python -m tests.surface"


def test_a_result_opens_whole(stored):
    result = wdes.load_result(stored / "result.json", stored / "counts.csv")
    split = pd.read_csv(stored / "split.csv", dtype=str, index_col="id")["fold"]
    assert result.assignment.astype(str).to_dict() == split.to_dict()
    assert [own.metrics["lwd"] for own in result.repeats] == pytest.approx([2221.55185, 2502.89074])
    assert (result.method, result.seed, result.settings["groups"]) == ("memetic", 0, "group")
    assert result.history["generation"].tolist() == [0, 1, 2]
    assert wdes.plot.convergence(result).lines and wdes.plot.shares(result).images


def test_a_front_opens_whole(stored):
    result = wdes.load_result(stored / "front.json")
    assert result.front["lwd"].tolist() == pytest.approx([891.375, 899.75, 945.16667])
    assert wdes.audit(stored / "counts.csv", result.pick(2)).metrics == plain.close(
        result.pick(2).metrics
    )


def test_a_study_opens_whole_and_its_config_still_runs(stored, cli):
    study = wdes.load_study(stored / "study")
    for name in ("runs", "histories"):
        written = pd.read_csv(stored / f"study/{name}.csv").dropna(axis=1)
        opened = pd.DataFrame(getattr(study, name))[written.columns]
        pd.testing.assert_frame_equal(opened, written, check_dtype=False)
    assert cli("ablate", stored / "study.toml", "--out", stored / "study", "--jobs", 1)[0] == 0
    assert wdes.load_study(stored / "study").runs["selection.size"].tolist() == [2, 2, 3, 3]


def test_scores_open_and_trainings_are_reused(stored):
    expected = pytest.approx([0.42635115, 0.38922489])
    assert wdes.load_stability(stored / "stability").scores["iou"].tolist() == expected
    options = {"methods": ["random"], "seeds": 1, "model_name": "synthetic", "jobs": 1}
    again = wdes.compare_stability(
        stored / "counts.csv",
        lambda *_: pytest.fail("trained"),
        2,
        out=stored / "stability",
        groups="none",
        **options,
    )
    assert again.scores["iou"].tolist() == expected


def test_an_export_can_be_read_and_replaced(stored):
    data, split = stored / "counts.csv", stored / "split.csv"
    assert wdes.audit(data, stored / "export").metrics == wdes.audit(data, split).metrics
    wdes.export(data, split, to="mmseg", out=stored / "export", force=True)
    assert not (stored / "export/splits_final.json").exists()


@pytest.fixture
def second(tmp_path):
    """Files in format version 2, with a buffer, inner folds and named folds."""
    return Path(shutil.copytree(Path(__file__).parent / "stored/2", tmp_path / "stored"))


def test_a_result_and_its_split_keep_their_rounds(second, tmp_path):
    result, data = wdes.load_result(second / "result.json"), second / "counts.csv"
    assert [len(train) for train, _ in result.splits()] == [10, 9, 11]
    assert [len(train) for train, _ in result.inner(0)] == [1, 1]
    assert result.metrics["lwd"] == pytest.approx(2575.935185) and result.metrics["js"] > 0
    for path in wdes.export(data, second / "split.csv", to="nnunet", out=tmp_path / "out"):
        stored = second / "export" / path.relative_to(tmp_path / "out")
        if path.suffix == ".json":  # the rounds are now repeated up to nnU-Net's five
            assert json.loads(path.read_text()) == (5 * json.loads(stored.read_text()))[:5]
        else:
            assert path.read_text() == stored.read_text()
    assert wdes.audit(data, second / "groups.csv").sizes.to_dict() == {"Ulm": 14, "Valencia": 10}
    wdes.export(data, result, to="mmseg", out=second / "export", force=True)
    assert not (second / "export/splits_final.json").exists()


def test_a_study_keeps_its_splits_and_added_metrics(second):
    study, written = wdes.load_study(second / "study"), pd.read_csv(second / "study/runs.csv")
    assert study.runs["js"].tolist() == pytest.approx(written["js"].tolist())
    assert study.result("Paper", seed=1).metrics["lwd"] == pytest.approx(written["lwd"].iloc[-1])
    assert study.score("energy").runs["energy"].gt(0).all()


def test_version_3_keeps_groups_costs_and_what_a_rerun_needs(tmp_path):
    third = Path(shutil.copytree(Path(__file__).parent / "stored/3", tmp_path / "stored"))
    result = wdes.load_result(third / "result.json", third / "counts.csv")
    split = pd.read_csv(third / "split.csv", dtype=str, index_col="id")
    assert result.assignment.astype(str).to_dict() == split["fold"].to_dict()
    assert split["group"].nunique() == 8 and result.history["cost"].iloc[-1] > 1
    assert wdes.audit(third / "counts.csv", third / "split.csv").metrics["lwd"] == pytest.approx(
        result.metrics["lwd"]
    )
    study, written = wdes.load_study(third / "study"), pd.read_csv(third / "study/runs.csv")
    assert study.runs["lwd"].tolist() == pytest.approx(written["lwd"].tolist())
    assert study.runs["cost"].tolist() == [30] * 4
    assert len(wdes.rerun(third / "study", jobs=1)) == 4


def test_version_4_keeps_the_way_of_each_run_and_its_added_metrics(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "stored/4/study", tmp_path / "study")
    study = wdes.load_study(folder)
    written = pd.read_csv(folder / "runs.csv")
    assert study.runs["js"].tolist() == pytest.approx(written["js"].tolist())
    assert study.runs["first_class"].gt(0).all()
    earlier = study.at(12)
    result = earlier.result("Climber", seed=1)
    measured = wdes.audit(result.data, result, metrics="js").metrics
    row = earlier.runs.query("config == 'Climber' and seed == 1")
    assert [measured["lwd"], measured["js"]] == pytest.approx(row[["lwd", "js"]].iloc[0].tolist())
    assert len(earlier.fronts) and earlier.summary("igd_plus")["mean"].notna().all()
    assert len(wdes.rerun(folder, jobs=1)) == 4


def test_version_4_keeps_violations_terms_and_embeddings(tmp_path):
    fourth = Path(shutil.copytree(Path(__file__).parent / "stored/4", tmp_path / "stored"))
    result = wdes.load_result(fourth / "result.json", fourth / "counts.csv")
    assert result.violations == {"never": 0.5} and result.trace["violation"].eq(0.5).all()
    assert result.breakdown("looks")["looks"].mean() == pytest.approx(0.000000)
    embeddings = wdes.load_study(fourth / "embedded").result().data.embeddings
    assert embeddings.ravel().tolist() == [n % 5 for n in range(24)]
