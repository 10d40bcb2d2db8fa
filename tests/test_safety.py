"""Inputs stay as they are, our own files read back, and no answer is stale."""

import functools
import json
import multiprocessing
import sys
import threading
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

import wdes_research as wdes
from tests import plain
from wdes_research.cli.main import main

COUNTS = np.random.default_rng(1).integers(1, 50, (12, 3))
QUICK = {"method": "random", "seed": 0, "jobs": 1}


def dataset(root):
    for n in range(8):
        plain.write_mask(root / f"d/masks/{n}.png", np.arange(16).reshape(4, 4) > n)
        plain.write_mask(root / f"d/images/{n}.png", np.full((4, 4, 3), 9 * n, np.uint8))
    (root / "d/classes.txt").write_text("sky\nroad\n")
    (root / "facts.csv").write_text("id,site\n" + "".join(f"{n},{n % 4}\n" for n in range(8)))
    (root / "train.txt").write_text("0\n1\n")
    (root / "pins.json").write_text(json.dumps({"0": ["0", "4"], "1": ["1", "5"]}))
    (root / "link.csv").symlink_to("facts.csv")


COMMANDS = [
    "count d --out {}",
    "split d --folds 2 --metadata facts.csv --groups site --method random --out {}",
    "split d --folds 2 --pin pins.json --method random --out s.csv --save {}",
    "audit d pins.json --metadata facts.csv --groups site --report {}",
    *(f"export d pins.json --to {to} --force --out {{}}" for to in ("folders --copy", "mmseg")),
]
PLACES = [".", "d", "d/masks", "d/masks/0.png", "d/classes.txt", "d/../facts.csv", "link.csv"]


@settings(max_examples=60)
@given(st.sampled_from(COMMANDS), st.sampled_from([*PLACES, "pins.json", "d/images/1.png"]))
def test_no_command_changes_a_file_that_it_reads(tmp_path_factory, command, place):
    dataset(root := tmp_path_factory.mktemp("inputs"))
    read = [*root.glob("d/**/*.*"), *(root / n for n in ("facts.csv", "pins.json") if n in command)]
    before = [path.read_bytes() for path in read]
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        assert main(command.format(place).split()) in (0, 2)
    assert [path.read_bytes() for path in read] == before


def test_a_dataset_that_was_loaded_earlier_still_guards_its_files(tmp_path):
    dataset(tmp_path)
    result = wdes.split(wdes.load(tmp_path / "d"), 2, metadata=tmp_path / "facts.csv", **QUICK)
    for save in (result.save, result.data.save):
        for name in ("facts.csv", "d/classes.txt"):
            with pytest.raises(wdes.WdesError, match="one of the inputs"):
                save(tmp_path / name)
    result.save(tmp_path / "d/new.csv")


def test_force_spares_an_export_that_became_a_source_or_was_changed(tmp_path):
    dataset(tmp_path)
    out, options = tmp_path / "out", {"force": True, "jobs": 1}
    split = wdes.split(tmp_path / "d", ratios={"train": 3, "test": 1}, **QUICK)
    files = wdes.export(tmp_path / "d", split, to="folders", out=out, copy=True)
    with pytest.raises(wdes.WdesError, match="input"):
        wdes.export(
            out / "train", wdes.split(out / "train", 2, **QUICK), to="mmseg", out=out, **options
        )
    files[0].write_bytes(b"corrected")
    with pytest.raises(wdes.WdesError, match="changed after"):
        wdes.export(tmp_path / "d", split, to="mmseg", out=out, **options)
    assert all(map(Path.exists, files))


def test_a_split_grows_in_place_and_leftover_repeats_are_named(tmp_path):
    path = tmp_path / "s.csv"
    first = wdes.split(COUNTS[:8], 2, repeats=3, out=path, **QUICK)
    with pytest.warns(wdes.WdesWarning, match="s_2.csv, s_3.csv"):
        grown = wdes.split(COUNTS, 2, pin=path, out=path, **QUICK)
    assert grown.assignment[:8].equals(first.assignment)


NAMES = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=6)
NAMES |= st.sampled_from(["fold", "a|b|0", "a\rb", "=1+1", "007", "NA", " x", "3.0", "1e3", "a;b"])


@given(
    st.lists(NAMES, min_size=4, max_size=4, unique=True),
    st.lists(NAMES, min_size=2, max_size=2, unique=True),
    st.sampled_from([".csv", ".tsv", ".xlsx", ".parquet"]),
)
@example(["a|b|0", "a|b|1", "c\r", "d"], ["fold", "video"], ".csv")
def test_our_own_files_read_back(tmp_path_factory, ids, classes, suffix):
    assume(not {"id", "group", "void"} & set(classes))
    folder, data = (
        tmp_path_factory.mktemp("own"),
        wdes.Dataset(COUNTS[:4, :2], tuple(ids), tuple(classes)),
    )
    data.save(folder / f"c{suffix}")
    again = wdes.load(folder / f"c{suffix}")
    assert (again.ids, again.classes, again.hash) == (data.ids, data.classes, data.hash)
    result = wdes.split(data, 2, out=folder / f"s{suffix}", **QUICK)
    assert (
        wdes.audit(again, folder / f"s{suffix}").assignment.tolist() == result.assignment.tolist()
    )


def test_formulas_are_text_in_a_workbook_and_warned_of_in_csv(tmp_path):
    result = wdes.split(wdes.from_counts(COUNTS, ids=[f"={n}" for n in range(12)]), 2, **QUICK)
    result.save(tmp_path / "s.xlsx")
    assert {cell.data_type for cell in openpyxl.load_workbook(tmp_path / "s.xlsx").active["A"]} == {
        "s"
    }
    with pytest.warns(wdes.WdesWarning, match="xlsx"):
        result.save(tmp_path / "s.csv")


@pytest.mark.parametrize("option", ["groups", "pin", "metadata"])
def test_an_index_that_may_be_ids_or_positions_stops_the_call(option):
    data, values = wdes.from_counts(COUNTS, ids=range(11, -1, -1)), pd.Series(np.arange(12) // 6)
    wrap = (lambda own: own.to_frame("site")) if option == "metadata" else (lambda own: own)
    with pytest.raises(wdes.WdesError, match="ids or row numbers"):
        wdes.Problem(data, 2, **{option: wrap(values)})
    assert wdes.Problem(data, 2, **{option: wrap(values.rename_axis("id"))}).n_folds == 2


def value_of(fitness, folder, **options):
    search = {"method": "best_of_random", "evaluations": 2, "seeds": 1, "jobs": 1}
    return wdes.ablate(COUNTS, 2, fitness=fitness, out=folder, **search, **options).runs["value"][0]


@pytest.mark.parametrize("wrap", [functools.cache, np.vectorize, functools.partial])
def test_a_study_sees_through_wrappers(wrap, tmp_path):
    def fitness(weight):
        helper = wrap(lambda x: weight * x)
        return lambda problem, assignment: float(helper(1))

    assert [value_of(fitness(weight), tmp_path) for weight in (1, 2)] == [1, 2]


def test_a_study_sees_a_module_imported_inside_a_plugin(tmp_path, monkeypatch):
    def fitness(problem, assignment):
        import own_weights

        return own_weights.WEIGHT

    monkeypatch.syspath_prepend(tmp_path)
    for weight in (1, 22):
        (tmp_path / "own_weights.py").write_text(f"WEIGHT = {weight}")
        sys.modules.pop("own_weights", None)
        assert value_of(fitness, tmp_path / "study") == weight


def test_a_study_sees_the_names_of_groups(tmp_path):
    def fitness(problem, assignment):
        return len(problem.groups[0])

    for name in ("a", "abc"):
        groups = [f"{name}{n // 2}" for n in range(12)]
        assert value_of(fitness, tmp_path, groups=groups) == len(name) + 1


def test_what_cannot_be_seen_through_is_run_again_with_a_note(tmp_path):
    name = str(tmp_path / "weight.txt")

    def fitness(problem, assignment):
        return float(Path(name).read_text())

    Path(name).write_text("1")
    value_of(fitness, tmp_path / "study")
    Path(name).write_text("2")
    with pytest.warns(wdes.WdesWarning, match="made again"):
        assert value_of(fitness, tmp_path / "study") == 2


@given(plain.seeds, st.sampled_from([0.02, 0.2]))
def test_a_part_that_its_pins_fill_takes_no_more(seed, tolerance):
    data, ratios = wdes.synthetic(60, 3, seed=seed), {"train": 40, "val": 14, "test": 6}
    options = {"pin": dict.fromkeys(data.ids[:6], "test"), "size_tolerance": tolerance}
    result = wdes.split(data, ratios=ratios, groups=np.arange(60) // 2, effort=0.01, **options)
    assert result.sizes["test"] == 6


def test_two_spellings_of_a_category_are_warned_of():
    with pytest.warns(wdes.WdesWarning, match="North"):
        wdes.Problem(COUNTS, 2, metadata={"site": ["North", "north ", "south"] * 4}, balance="site")


def test_overlapping_folds_are_measured_as_they_are():
    from scipy.stats import wasserstein_distance

    held = {0: [0, 1, 2], 1: [2, 3, 4], 2: [0, 4, 5]}
    audit = wdes.audit(COUNTS, {**held, "train": range(6, 12)})
    each = [wasserstein_distance(c[own], c) for own in held.values() for c in COUNTS.T]
    assert audit.metrics["lwd"] == pytest.approx(np.mean(each))
    assert audit.sizes.tolist() == [3, 3, 3] and audit.repeated


def test_the_time_limit_covers_the_first_population(data):
    result = wdes.split(data, method="wdes", population=10**7, time_limit=0.05)
    assert result.stopped == "time_limit" and result.history["evaluations"].iloc[-1] < 10**6


def child():
    wdes.split(COUNTS, 2, method="best_of_random", evaluations=2, fitness=lambda problem, a: 0)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_child_forked_during_a_plugin_search_does_not_hang():
    inside, done = threading.Event(), threading.Event()

    def waiting(problem, assignment):
        inside.set()
        return float(done.wait(60))

    options = {"method": "best_of_random", "evaluations": 1, "fitness": waiting}
    thread = threading.Thread(target=wdes.split, args=(COUNTS, 2), kwargs=options)
    thread.start()
    inside.wait(60)
    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(50)
    done.set()
    thread.join()
    assert process.exitcode == 0


@pytest.mark.parametrize("backend", ["threading", "multiprocessing", "sequential"])
def test_studies_run_under_any_joblib_backend(backend):
    from joblib import parallel_config

    options = {"method": "wdes", "evaluations": 20, "seeds": 3}
    with parallel_config(backend):
        found = wdes.ablate(COUNTS, 2, jobs=2, **options).runs["lwd"]
    assert found.equals(wdes.ablate(COUNTS, 2, jobs=1, **options).runs["lwd"])


def test_a_scheduler_may_be_a_cluster():
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=1, processes=False, dashboard_address=None, protocol="inproc"
    ) as own:
        assert len(wdes.ablate(COUNTS, 2, method="random", seeds=2, scheduler=own).runs) == 2
