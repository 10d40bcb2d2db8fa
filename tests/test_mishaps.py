"""Kills, full disks and rival processes leave every stored file whole."""

import errno
import itertools
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import wdes_research as wdes

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX limits and devices")
STUDY = {"folds": 3, "method": "wdes", "population": 4, "generations": 1, "jobs": 1}
WRITERS = {
    "split": lambda data, seed: wdes.split(data, 3, method="random", seed=seed, out="split.csv"),
    "result": lambda data, seed: wdes.split(data, 3, method="random", seed=seed, save="r.json"),
    "report": lambda data, seed: wdes.split(data, 3, method="random", seed=seed, report="r.html"),
    "counts": lambda data, seed: wdes.synthetic(seed=seed).save("counts.csv"),
    "study": lambda data, seed: wdes.ablate(data, **STUDY, seeds=[seed], out="study"),
    "export": lambda data, seed: wdes.export(
        data, wdes.split(data, 3, method="random", seed=seed), to="mmseg", out="lists", force=True
    ),
}


def files(folder):
    visible = (p for p in folder.rglob("*") if "/." not in f"/{p.relative_to(folder).as_posix()}")
    return {path: path.read_bytes() for path in visible if path.is_file()}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_write_that_runs_out_of_room_is_an_error_and_costs_nothing(
    writer, data, tmp_path, monkeypatch
):
    import resource

    monkeypatch.chdir(tmp_path)
    WRITERS[writer](data, 0)
    before, names, limit = (
        files(tmp_path),
        set(tmp_path.rglob("*")),
        resource.getrlimit(resource.RLIMIT_FSIZE),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limit[1]))
    try:
        with pytest.raises(wdes.WdesError, match="Cannot write"):
            WRITERS[writer](data, 1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    assert files(tmp_path) == before and set(tmp_path.rglob("*")) == names


def test_an_export_stopped_at_any_step_never_mixes_two_splits(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    WRITERS["export"](data, 1)
    new, replace = files(tmp_path).items(), Path.replace
    for step in range(8):
        WRITERS["export"](data, 0)
        old, calls = files(tmp_path).items(), itertools.count()

        def failing(self, target, step=step, calls=calls):
            if next(calls) == step:
                raise OSError(errno.ENOSPC, "No space left on device")
            return replace(self, target)

        with monkeypatch.context() as patch, pytest.raises(wdes.WdesError, match="Free some space"):
            patch.setattr(Path, "replace", failing)
            WRITERS["export"](data, 1)
        assert files(tmp_path).items() <= old or files(tmp_path).items() <= new


def test_a_kill_in_the_middle_of_a_write_leaves_the_old_file(data, tmp_path):
    data.save(tmp_path / "counts.csv")
    before = files(tmp_path)
    # The system ends the process at the 1,000th byte, and no handler runs.
    script = """import resource, signal, wdes_research as wdes
data = wdes.synthetic(500)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
data.save("counts.csv")"""
    assert subprocess.run([sys.executable, "-B", "-c", script], cwd=tmp_path).returncode < 0
    assert [path.stat().st_size for path in tmp_path.glob(".*.tmp")] == [1000]
    assert files(tmp_path) == before


def test_two_studies_at_once_in_one_folder_are_both_kept(data, tmp_path):
    def study(crossover):
        grid = {"crossover": ["uniform", crossover]}
        return wdes.ablate(data, **STUDY, seeds=15, grid=grid, out=tmp_path / "study")

    with ThreadPoolExecutor(2) as pool:
        ran = [own.runs for own in pool.map(study, ["aligned", "none"])]
    shutil.move(tmp_path / "study", tmp_path / "moved")
    opened = [wdes.load_study(path).runs for path in (tmp_path / "moved/designs").iterdir()]
    assert sorted(own["lwd"].tolist() for own in opened) == sorted(
        own["lwd"].tolist() for own in ran
    )
    assert len(list((tmp_path / "moved/runs").iterdir())) == 3 * 15


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_summary_that_cannot_be_printed_is_no_traceback():
    with Path("/dev/full").open("wb") as full:
        run = subprocess.run(
            [sys.executable, "-m", "wdes_research", "list"], stdout=full, stderr=subprocess.PIPE
        )
    assert (run.returncode, run.stderr) == (
        1,
        b"error: The disk is full, so the output is cut short.\n",
    )
