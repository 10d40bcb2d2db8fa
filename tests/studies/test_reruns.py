"""A colleague can repeat a study, and a path or a tuning survives what happens to its folder."""

import errno
import itertools
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from optuna.storages.journal import JournalFileBackend

import wdes_research as wdes
from wdes_research._utils.fingerprint import fingerprint
from wdes_research.operators import mutation
from wdes_research.plugins import load_plugins
from wdes_research.studies import execution, race

STUDY = """
import numpy as np
import wdes_research as wdes
from pathlib import Path

POWER = 2

def helper(errors):
    return np.abs(errors) ** POWER

@wdes.register_fitness("squares", on="totals", features=lambda problem: problem.counts > 0)
def squares(totals, sizes):
    return helper(totals - totals.sum(axis=0) / len(sizes)).sum()

class Turning:
    def __init__(self, by=1):
        self.by = by

    def __call__(self, problem, genes, rng):
        return np.roll(genes, self.by)

configs = [
    {"fitness": {"squares": 1, "lwd": 2}, "mutation": (Turning, {"by": 3})},
    {"initial": [np.arange(30) % 3, np.arange(30) // 10], "mutation": "adaptive"},
    {"method": "nsga2", "local_search": False},
]
data = wdes.synthetic(30, 3, groups=30).subset(np.arange(30)[::-1])
wdes.ablate(data, 3, method="wdes", population=6, evaluations=40, configs=configs, seeds=2, jobs=1,
out="study")
"""


def test_a_study_is_repeated_from_its_folder_and_its_stored_plug_ins(cli, tmp_path):
    Path("mine.py").write_text(STUDY)
    subprocess.run([sys.executable, "-W", "ignore", "mine.py"], check=True)
    Path("mine.py").unlink()
    shutil.move("study", "elsewhere")
    status, _, errors = cli("rerun", "elsewhere", "--jobs", 1)
    assert status == 2 and "never runs stored code unasked" in errors
    files = sorted(Path("elsewhere/plugins").iterdir())
    assert wdes.rerun("elsewhere", files, jobs=1)["same"].tolist() == [True] * 6
    files[1].write_text(files[1].read_text().replace("POWER = 2", "POWER = 1"))
    status, out, _ = cli(
        "rerun", "elsewhere", "--plugin", files[0], "--plugin", files[1], "--jobs", 1
    )
    assert status == 1 and "4 of 6 runs came out the same" in out


def test_editing_a_built_in_makes_new_runs(data, tmp_path, monkeypatch):
    def stored():
        wdes.ablate(data, method="one_plus_one", evaluations=9, seeds=1, jobs=1, out=tmp_path)
        return len(list(tmp_path.glob("runs/*")))

    assert stored() == stored() == 1
    monkeypatch.setattr(mutation.swap, "__code__", mutation.shuffle.__code__)
    assert stored() == 2
    monkeypatch.setattr(execution, "package_digest", lambda: "another kernel")
    assert stored() == 3


def test_shared_helpers_are_hashed_once_and_an_edit_of_the_deepest_shows():
    def digest(deepest):
        names = {"__name__": "mine"}
        lines = [f"def h{n}(): return h{n - 1}, h{n - 2}" for n in range(2, 60)]
        exec("\n".join([f"h0 = h1 = {deepest}", *lines]), names)
        return fingerprint(names["h59"])

    assert digest(0) == digest(0) != digest(1)


def test_iohinspector_reads_the_runs_back(data, tmp_path):
    inspector = pytest.importorskip("iohinspector")
    grid, datasets = (
        {"method": ["wdes", "anneal", "random"]},
        {"a/b": data, "c": wdes.synthetic(40, 3)},
    )
    study = wdes.ablate(datasets, 3, fitness="lwd", grid=grid, evaluations=300, seeds=2, jobs=1)
    study.to_ioh(tmp_path)
    manager = inspector.DataManager()
    manager.add_folder(str(tmp_path))
    read = manager.load(monotonic=False, include_meta_data=True).to_pandas()
    last = read.groupby(["function_name", "algorithm_name", "run_id"]).last()
    runs = study.runs.sort_values(["dataset", "config", "seed"])
    assert np.allclose(last["raw_y"], runs["lwd"]) and np.allclose(
        last["evaluations"], np.ceil(runs["cost"])
    )
    with pytest.raises(wdes.WdesError, match="not empty"):
        study.to_ioh(tmp_path)


def test_a_path_takes_the_most_helpful_change_first_and_resumes(tmp_path):
    data = {str(n): wdes.synthetic(150, 4, seed=n) for n in range(2)}
    source = {
        "method": "wdes",
        "population": 6,
        "crossover": "none",
        "mutation_prob": 1.0,
        "elitism": 1,
    }
    target = {
        **source,
        "elitism": None,
        "scheme": "mu_plus_lambda",
        "mutation": "swap",
        "selection": "tournament",
    }
    options = {
        "source": source,
        "target": target,
        "evaluations": 400,
        "seeds": 3,
        "jobs": 1,
        "out": tmp_path,
    }
    path = wdes.ablation_path(data, 5, **options)
    assert path.steps["setting"].tolist() == ["source", "mutation", "elitism", "scheme"]
    assert path.steps["median"][0] == pytest.approx(1, abs=0.1) and path.steps["median"][1] < 0.9
    assert set(path.study.runs["cost"]) == {400} and wdes.plot.ablation_path(path).lines
    before = {file: file.stat().st_mtime_ns for file in tmp_path.glob("runs/*")}
    assert wdes.ablation_path(data, 5, **options).steps.equals(path.steps)
    assert before == {file: file.stat().st_mtime_ns for file in tmp_path.glob("runs/*")}
    with pytest.raises(wdes.WdesError, match="same budget"):
        wdes.ablation_path(data, 5, **options | {"target": {"evaluations": 9}})


TUNE = {"space": {"population": (2, 9), "mutation_prob": (0.0, 1.0)}, "evaluations": 20}
TUNE |= {"seeds": 1, "confirm": 2, "jobs": 1, "trials": 14}


@pytest.mark.parametrize("mishap", ["interrupt", "full disk", "torn"])
def test_a_resumed_tuning_has_the_trials_of_an_unbroken_one(data, tmp_path, monkeypatch, mishap):
    calls = itertools.count()

    def failing(function, error):
        def call(*arguments):
            if next(calls) == 12:
                raise error
            return function(*arguments)

        return call

    with monkeypatch.context() as patched, pytest.raises((KeyboardInterrupt, wdes.WdesError)):
        if mishap == "full disk":
            full = failing(JournalFileBackend.append_logs, OSError(errno.ENOSPC, "full"))
            patched.setattr(JournalFileBackend, "append_logs", full)
        else:
            patched.setattr(race, "run_stored", failing(race.run_stored, KeyboardInterrupt()))
        wdes.tune(data, 2, out=tmp_path, **TUNE)
    journal = tmp_path / "trials.log"
    assert len(list(map(json.loads, journal.read_text().splitlines()))) == 12
    journal.write_bytes(journal.read_bytes()[: -30 if mishap == "torn" else None])
    assert wdes.tune(data, 2, out=tmp_path, **TUNE).trials.equals(wdes.tune(data, 2, **TUNE).trials)


@pytest.mark.parametrize("name", ["trials.csv", "trials.log", "confirmation/runs.csv"])
def test_a_tuning_writes_over_no_file_of_another(data, tmp_path, name):
    (tmp_path / "confirmation").mkdir()
    (tmp_path / name).write_text("my,notes\n")
    with pytest.raises(wdes.WdesError, match="its own folder"):
        wdes.tune(data, 2, out=tmp_path, **TUNE)
    assert (tmp_path / name).read_text() == "my,notes\n"


LOOKS = """
import numpy as np
import wdes_research as wdes


@wdes.register_features("stored_looks", distance="l2")
def stored_looks(problem):
    return problem.embeddings * problem.metadata[["light"]].to_numpy()


@wdes.register_constraint("stored_apart")
def stored_apart(problem, assignment):
    return float(assignment[0] == assignment[1])


def turned(individual):
    individual[:5] = individual[:5][::-1]
    return (individual,)
"""


def test_embeddings_metadata_and_constraints_by_dataset_are_stored_for_a_rerun(tmp_path):
    (tmp_path / "looks.py").write_text(LOOKS)
    names = load_plugins(tmp_path / "looks.py")
    data = {"a": wdes.synthetic(20, 3), "b": wdes.synthetic(30, 3, seed=1)}
    rng = np.random.default_rng(0)
    study = wdes.ablate(
        data,
        2,
        method="wdes",
        fitness="stored_looks",
        constraints=["stored_apart"],
        mutation=wdes.from_deap(names["turned"]),
        crossover="foldwise(by=stored_looks)",
        embeddings={name: rng.normal(size=(len(own), 4)) for name, own in data.items()},
        metadata={name: {"light": rng.random(len(own))} for name, own in data.items()},
        duplicates="off",
        population=6,
        evaluations=40,
        seeds=2,
        jobs=1,
        out=tmp_path / "study",
    )
    assert study.runs["violation"].tolist() == [0] * 4
    assert wdes.rerun(tmp_path / "study", plugins=[tmp_path / "looks.py"], jobs=1)["same"].all()
    result = wdes.load_study(tmp_path / "study").result(dataset="b")
    assert result.breakdown("stored_looks").to_numpy().mean() == pytest.approx(result.values[0])
    assert result.violations == {"stored_apart": 0}


def test_a_study_and_a_tuning_do_not_pass_over_an_unmet_constraint():
    def together(problem, assignment):
        return 6 - np.bincount(assignment[:6]).max()

    data = wdes.synthetic(30, 3)
    options = {"method": "one_plus_one", "constraints": [together], "seeds": 2, "jobs": 1}
    study = wdes.ablate(data, 3, evaluations=600, **options)
    assert not study.runs["violation"].any() and not study.notes
    early = study.at(2)
    assert early.runs["violation"].all() and "constraints are not met in 2" in str(early)
    with pytest.raises(wdes.WdesError, match="did not meet the constraints"):
        wdes.tune(data, 3, space={"coverage": [True, False]}, evaluations=2, trials=2, **options)


def test_a_study_knows_its_own_fitness_by_name():
    def first_image(problem, assignment):
        return float(assignment[0] + 5)

    options = {"method": "one_plus_one", "evaluations": 5, "seeds": 3, "jobs": 1}
    study = wdes.ablate(wdes.synthetic(20, 3), 2, fitness=first_image, **options)
    assert study.summary("first_image")["mean"].tolist() == [study.runs["value"].mean()]


def test_a_rerun_says_that_it_leaves_out_earlier_designs(data, tmp_path):
    for method, seeds in (("ips", 3), ("random", 2)):
        wdes.ablate(data, 2, method=method, seeds=seeds, jobs=1, out=tmp_path / "study")
    with pytest.warns(wdes.WdesWarning, match="Earlier ones have 3 more runs"):
        assert len(wdes.rerun(tmp_path / "study", jobs=1)) == 2
    designs = (tmp_path / "study" / "designs").iterdir()
    assert sorted(len(wdes.rerun(design, jobs=1)) for design in designs) == [2, 3]


@pytest.mark.parametrize("given", [lambda p: p, lambda p: [p], lambda p: {"mine": p}])
def test_a_study_of_a_problem_is_told_to_take_its_data(data, given):
    with pytest.raises(wdes.WdesError, match=r"Pass problem\.data"):
        wdes.ablate(given(wdes.Problem(data, 2)), method="random", seeds=2)
