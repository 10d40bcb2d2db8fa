"""What Windows and macOS do differently, as far as any system can show it."""

import os
import subprocess
import sys
from pathlib import PureWindowsPath

import pandas as pd

import wdes_research as wdes
from tests import samples
from wdes_research._utils.progress import bar, reach

UNGUARDED = """import multiprocessing
import wdes_research as wdes
from wdes_research.data.pixels import counter

multiprocessing.set_start_method("spawn")
print("started", flush=True)
counter.PROCESS_START = counter.BATCH_SECONDS = 0  # so that even these few masks go to processes
data = wdes.load("masks", jobs=2, cache=False)


@wdes.register_fitness("mine")
def mine(problem, assignment):
    return assignment[:4].sum()


study = wdes.ablate(data, 2, method="anneal", fitness="mine", effort=0.01, seeds=2, jobs=2)
print(len(data), len(study.failures))
"""
COMMANDS = """from wdes_research.cli.main import main
source = ["masks", "--classes", "names.txt"]
for words in (
    ["count", *source, "--out", "counts.csv"],
    ["split", "counts.csv", "--effort", "0.01", "--out", "s.csv", "--save", "r.json"],
    ["audit", *source, "s.csv", "--report", "report.html"],
    ["export", *source, "s.csv", "--to", "mmseg", "--out", "lists"],
    ["audit", *source, "lists", "--json"],
):
    assert main(words) == 0
import wdes_research as wdes
wdes.plot.shares(wdes.load_result("r.json")).figure.savefig("shares.png")
"""


def run(folder, script, *flags, **variables):
    (folder / "script.py").write_text(script, encoding="utf-8")
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "MPLBACKEND")
    env = {name: value for name, value in os.environ.items() if name not in hidden} | variables
    done = subprocess.run(
        [sys.executable, *flags, "script.py"], cwd=folder, env=env, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done


def test_a_script_without_a_main_guard_runs_once_under_spawn(tmp_path):
    samples.lay_out(tmp_path, "masks/{n}.png")
    assert run(tmp_path, UNGUARDED).stdout.splitlines() == [b"started", b"12 0"]


def test_without_utf8_or_a_display_every_name_survives(tmp_path):
    samples.lay_out(tmp_path, "masks/a {n}.png")
    samples.put(tmp_path / "masks/rare.png", samples.mask(0, label=2))
    (tmp_path / "names.txt").write_text("fond\ncélula\n細胞核\n", encoding="utf-8")
    legacy = {
        "LC_ALL": "C",
        "PYTHONUTF8": "0",
        "PYTHONCOERCECLOCALE": "0",
        "PYTHONIOENCODING": "cp437",
    }
    done = run(tmp_path, COMMANDS, "-X", "warn_default_encoding", **legacy)
    assert rb"\u7d30\u80de" in done.stdout
    assert not [n for n in done.stderr.splitlines() if b"Encoding" in n and b"wdes_research" in n]
    assert wdes.load(tmp_path / "counts.csv").classes == ("fond", "célula", "細胞核")
    assert "細胞核" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert (tmp_path / "shares.png").stat().st_size > 1000


def test_a_split_written_on_windows_is_understood(tmp_path):
    data = wdes.load(samples.lay_out(tmp_path, "masks/{city}/{n}.png", "images/{city}/{n}.jpg"))
    names = [PureWindowsPath("C:/my data/images", f"{name}.jpg") for name in data.ids]
    frame = pd.DataFrame({"path": names, "fold": [0, 1, 1] * 4})
    frame.to_csv(tmp_path / "s.csv", index=False, lineterminator="\r\n", encoding="utf-16")
    assert wdes.audit(data, tmp_path / "s.csv").assignment.tolist() == [0, 1, 1] * 4


def test_the_time_left_does_not_count_a_pause_for_compiling(capsys):
    with bar("Searching", 1.0, True) as shown:
        shown.start_t, shown.mininterval = shown.start_t - 600, 0
        reach(shown, 0.5, 2)
    assert "00:02 left" in capsys.readouterr().err
