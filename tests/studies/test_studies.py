import json
import os
import signal
import subprocess
import sys
import time
import types

import pandas as pd
import pytest

import wdes_research as wdes
from wdes_research._utils.fingerprint import fingerprint

BASE = {"folds": 3, "method": "wdes", "population": 8, "generations": 4, "seeds": 3, "jobs": 1}


def same(first, second):
    for name in ("runs", "histories"):
        frames = [getattr(study, name).drop(columns="seconds") for study in (first, second)]
        pd.testing.assert_frame_equal(*frames)


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def notebook_fitness(source="lambda p, a: float(a[:20].sum()) * SCALE", scale=1):
    return eval(source, {"__name__": "__main__", "SCALE": scale})


def test_a_run_is_the_split_of_that_seed(data):
    study = wdes.ablate(
        data, **BASE, grid={"crossover": ["uniform", "foldwise"], "selection.size": [2, 5]}
    )
    assert len(study.runs) == 12 and len(study.histories) == 60
    run = study.runs.iloc[-1]
    assert run["config"] == "wdes/lwd, crossover=foldwise, selection.size=5"
    options = {"crossover": "foldwise", "selection": "tournament(size=5)", "population": 8}
    assert (
        run["lwd"]
        == wdes.split(data, 3, method="wdes", generations=4, seed=2, **options).metrics["lwd"]
    )


def test_one_factor_at_a_time_and_lists(data):
    study = wdes.ablate(data, **BASE, vary={"mutation_prob": [0.2, 1.0], "selection.size": [3, 6]})
    levels = study.runs.drop_duplicates("config")[["mutation_prob", "selection.size"]]
    assert levels.to_numpy().tolist() == [[0.2, 3], [1.0, 3], [0.2, 6]]
    assert study.effects()[["from", "to", "pairs"]].to_numpy().tolist() == [[0.2, 1, 3], [3, 6, 3]]
    mixed = wdes.ablate(data, **BASE, evaluations=20, configs=[{}, {"method": "best_of_random"}])
    assert mixed.runs["evaluations"].max() == 20 and mixed.runs["method"].nunique() == 2


def test_the_analysis_finds_a_plain_difference(data, grouped):
    options = {"folds": 3, "seeds": 8, "jobs": 1, "effort": 0.05}
    study = wdes.ablate({"a": data, "b": grouped}, grid={"method": ["random", "anneal"]}, **options)
    table = study.compare("lwd")
    assert table["verdict"].tolist() == ["baseline", "better"] * 2 and table["a12"].min() == 1
    assert study.compare("lwd", {"method": "anneal"})["verdict"][0] == "worse"
    assert study.ranks()[["config", "mean_rank"]].to_numpy().tolist() == [
        ["anneal/balanced", 1],
        ["random", 2],
    ]
    assert study.effects()["high"].item() < -0.3
    assert study.summary().eval("low <= median <= high").all()
    assert r"p\_holm" in table.to_latex() and "32 runs, 0 failed" in study._repr_html_()


def test_a_grown_study_runs_only_what_is_new(data, tmp_path):
    wdes.ablate(data, **BASE, out=tmp_path)
    before = stamps(tmp_path / "runs")
    grown = {**BASE, "seeds": 4, "grid": {"mutation_prob": [0.2, 0.9]}}
    study = wdes.ablate(data, **grown, out=tmp_path)
    assert (
        before.items() < stamps(tmp_path / "runs").items() and len(stamps(tmp_path / "runs")) == 8
    )
    same(study, wdes.ablate(data, **grown))
    same(study, wdes.load_study(tmp_path))


def test_a_changed_plugin_is_never_answered_from_the_store(data, tmp_path):
    fitnesses = [notebook_fitness(), notebook_fitness(), notebook_fitness(scale=2)]
    fitnesses.append(notebook_fitness("lambda p, a: float(a[:21].sum()) * SCALE"))
    stored = []
    for fitness in fitnesses:
        wdes.ablate(data, **BASE, fitness=fitness, out=tmp_path)
        stored.append(len(stamps(tmp_path / "runs")))
    assert stored == [3, 3, 6, 9]


def test_a_fingerprint_follows_helpers_closures_defaults_and_arrays(monkeypatch):
    monkeypatch.setattr(sys.modules["__main__"], "__file__", pytest.__file__, raising=False)
    source = "import numpy as np\nW = np.arange({})\ndef h(): return {}\nclass K:\n  v = {}\n"
    source += "def outer(c):\n  def f(p, a, d={}): return h() + W.sum() + c + K.v\n"
    source += "  return f\nf = outer({})"
    prints = []
    for changed in (None, None, 0, 1, 2, 3, 4):
        exec(
            source.format(*(2 + (n == changed) for n in range(5))),
            space := {"__name__": "__main__"},
        )
        prints.append(fingerprint(space["f"]))
    assert prints[0] == prints[1] and len(set(prints)) == 6


def test_a_folder_of_other_data_or_a_newer_format_is_left_untouched(data, grouped, tmp_path):
    wdes.ablate(data, **BASE, out=tmp_path)
    before = stamps(tmp_path)
    with pytest.raises(wdes.WdesError, match="other data"):
        wdes.ablate(grouped, **BASE, out=tmp_path)
    assert stamps(tmp_path) == before
    index = tmp_path / "study.json"
    index.write_text(json.dumps({**json.loads(index.read_text()), "format_version": 99}))
    before = stamps(tmp_path)
    with pytest.raises(wdes.WdesError, match="Upgrade"):
        wdes.ablate(data, **BASE, out=tmp_path)
    assert stamps(tmp_path) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": None}, "must name its method"),
        ({"grid": {"crosover": ["uniform"]}}, "Did you mean 'crossover'"),
        ({"grid": {"crossover": ["uniform", "fldwise"]}}, "Did you mean 'foldwise'"),
        ({"grid": {"crossover": "uniform"}}, "list of values"),
        ({"vary": {"selection.sise": [2]}}, "Did you mean 'size'"),
        ({"grid": {"folds": [3, 99]}}, "cannot fill"),
        ({"grid": {"elitism": [1]}, "configs": [{"elitism": 2}]}, "both configs and grid"),
        ({"seed": 3}, "Did you mean 'seeds'"),
        ({"method": "ips"}, "no setting"),
    ],
)
def test_a_mistake_fails_before_the_first_run(data, tmp_path, options, message):
    with pytest.raises(wdes.WdesError, match=message):
        wdes.ablate(data, **{**BASE, **options}, out=tmp_path / "study")
    assert not (tmp_path / "study").exists()


@pytest.mark.parametrize(
    ("fault", "jobs", "error"),
    [("1 / 0", 1, "ZeroDivision"), ("__import__('os')._exit(1)", 2, "died")],
)
def test_a_failed_run_is_recorded_and_the_rest_go_on(data, fault, jobs, error):
    options = {**BASE, "seeds": 1, "jobs": jobs}
    with pytest.warns(wdes.WdesWarning, match=f"1 of 2 runs failed.*{error}"):
        study = wdes.ablate(
            data, **options, grid={"fitness": [notebook_fitness(f"lambda p, a: {fault}"), "lwd"]}
        )
    assert study.runs["lwd"].notna().tolist() == [False, True] and len(study.summary()) == 1


def test_processes_and_a_dask_cluster_give_the_same_tables(data):
    from distributed import Client, LocalCluster

    wdes.register_fitness("from_notebook")(notebook_fitness("lambda p, a: a[:9].sum()"))
    options = {
        **BASE,
        "grid": {"fitness": ["lwd", "from_notebook"], "mutation": ["swap", "deap.mutInversion"]},
    }
    alone = wdes.ablate(data, **options)
    same(alone, wdes.ablate(data, **{**options, "jobs": 2}))
    shape = {
        "n_workers": 2,
        "threads_per_worker": 2,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(**shape, scheduler_port=0) as cluster, Client(cluster) as client:
        for scheduler in (client, cluster.scheduler_address):
            same(alone, wdes.ablate(data, **{**options, "jobs": None}, scheduler=scheduler))


STUDY = """
data = { synthetic = { images = 60, classes = 4 } }
plugins = "mine.py"
folds = 3
method = "wdes"
population = 30
seeds = 6

[grid]
mutation = ["shuffle", "mine"]
selection.size = [2, 4]
"""
PLUGIN = (
    "import wdes_research as w\n@w.register_mutation('mine')\ndef m(p, g, rng): return g[::-1]\n"
)


@pytest.mark.skipif(os.name != "posix", reason="kills a process group")
def test_a_killed_study_resumes_to_the_tables_of_an_unbroken_one(cli, tmp_path):
    (tmp_path / "study.toml").write_text(STUDY)
    (tmp_path / "mine.py").write_text(PLUGIN)
    words = [
        sys.executable,
        "-m",
        "wdes_research",
        "ablate",
        "study.toml",
        "--out",
        "a",
        "--jobs",
        "2",
    ]
    with subprocess.Popen(words, start_new_session=True) as process:
        while process.poll() is None and len(list(tmp_path.glob("a/runs/*.json"))) < 3:
            time.sleep(0.02)
        os.killpg(process.pid, signal.SIGKILL)
    before = {
        path: stamp for path, stamp in stamps(tmp_path / "a/runs").items() if path.suffix == ".json"
    }
    assert 3 <= len(before) < 24
    assert [cli("ablate", "study.toml", "--out", out, "--jobs", 1)[0] for out in "ab"] == [0, 0]
    assert before.items() < stamps(tmp_path / "a/runs").items()
    same(wdes.load_study("a"), wdes.load_study("b"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seeds", "seds", "Did you mean 'seeds'"),
        ("images", "imges", "Did you mean 'images'"),
        ("[grid]", "[grid", "study.toml"),
    ],
)
def test_a_mistake_in_a_study_file_is_named(cli, tmp_path, old, new, message):
    (tmp_path / "study.toml").write_text(STUDY.replace(old, new))
    (tmp_path / "mine.py").write_text(PLUGIN)
    status, _, errors = cli("ablate", "study.toml", "--out", "a")
    assert status == 2 and message in errors and not (tmp_path / "a").exists()


def test_a_fingerprint_follows_values_in_the_users_modules():
    helper = types.ModuleType("helper")
    exec("L = 1\ndef h(): return L", vars(helper))
    fitness = eval("lambda p, a: helper.h()", {"helper": helper, "__name__": "__main__"})
    before, helper.L = fingerprint(fitness), 2
    assert fingerprint(fitness) != before


def test_paths_anywhere_in_a_study_file_are_relative_to_it(cli, data, tmp_path):
    (tmp_path / "sub").mkdir()
    data.save("sub/c.csv")
    wdes.split(data, method="random", out="sub/s.csv")
    study = 'data = "c.csv"\nmethod = "anneal"\neffort = 0.01\nseeds = 1\n'
    study += 'configs = [{ pin = "s.csv" }, {}]\n[grid]\ninitial = ["random", "s.csv"]'
    (tmp_path / "sub/t.toml").write_text(study)
    assert cli("ablate", "sub/t.toml", "--out", "out", "--jobs", 1)[0] == 0


def test_what_has_other_units_is_neither_compared_nor_drawn_together(data):
    options = {**BASE, "seeds": 2}
    with pytest.raises(wdes.WdesError, match="its own value"):
        wdes.ablate(data, **options, grid={"fitness": ["lwd", "pld"]}).compare("value")
    assert len(wdes.plot.convergence(wdes.ablate(data, **options, grid={"folds": [2, 6]}))) == 2
