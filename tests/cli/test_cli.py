import inspect
import json
import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import wdes_research as wdes
from tests.plain import write_mask
from wdes_research.cli.parser import commands
from wdes_research.data.options import READ_OPTIONS
from wdes_research.search.config import NAMES

WDES = [sys.executable, "-m", "wdes_research"]


@pytest.fixture
def masks(tmp_path):
    for n, name in enumerate(["007", "NA", *"abcdefghij"]):
        write_mask(
            tmp_path / "masks" / f"{name}.png",
            np.roll(np.uint8([[0, n % 3, 9], [0, n % 2, 9]]), n // 6, 1),
        )


def test_from_masks_to_a_split_and_its_audit(cli, masks, tmp_path):
    assert cli("count", "masks", "--ignore", 9, "--out", "c.csv")[0] == 0
    assert (tmp_path / "c.csv").read_text().startswith("id,0,1,2,void\n007,4,0,0,2\nNA,2,2,0,2\n")
    status, summary, errors = cli(
        "split", "masks", "--ignore", 9, "--folds", 3, "--seed", 0, "--out", "s.csv", "--verbose"
    )
    assert status == 0 and "Searching" in errors
    for words in (
        "3 folds of 4, 4, 4",
        "random (median)",
        "LWD (cumulative shares)",
        "Lower bound",
    ):
        assert words in summary
    split = pd.read_csv("s.csv", dtype=str, keep_default_na=False)
    assert list(split.columns) == ["id", "fold"] and split["id"][:2].tolist() == ["007", "NA"]
    printed = json.loads(
        cli("split", "c.csv", "--folds", 3, "--seed", 0, "--out", "t.csv", "--json")[1]
    )
    assert (tmp_path / "s.csv").read_text() == (tmp_path / "t.csv").read_text()
    status, output, _ = cli("audit", "c.csv", "--json", "s.csv", "--strict")
    assert status == 0 and json.loads(output)["metrics"] == printed["metrics"]
    leaky = ("audit", "masks", "s.csv", "--sequence", "all,row", "--metadata", "m.csv")
    split.assign(all="v", row=range(12)).to_csv("m.csv", index=False)
    assert [cli(*leaky, *flags)[0] for flags in ([], ["--strict"])] == [0, 1]


def test_an_undefined_metric_is_null_in_json(cli, masks):
    _, output, errors = cli(
        "split", "masks", "--ignore", "1,2", "--ignore", 9, "--out", "s.csv", "--json"
    )
    assert json.loads(output)["metrics"]["pld"] is None and "warning: pld is undefined" in errors


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("nowhere", "nowhere does not exist"),
        ("empty", "empty holds no"),
        ("corrupt", "bad.png"),
        ("twins", "share the id 'a'"),
        ("negative.csv", "row 2 (id 'b'), column 'x'"),
        ("masks --folds 13", "12 images cannot fill 13"),
        ("masks --ratios a=1,b=-1", "above 0"),
        ("masks --ratios a=99,b=1", "would be empty"),
        ("masks --method best", "memetic"),
        ("masks --fitness best", "share_error"),
        ("masks --fols 3", "Did you mean --folds?"),
        ("masks --plugin none.py", "none.py"),
        ("masks --metadata none.csv", "none.csv"),
        ("masks --report no/r.html", "no folder"),
        ("masks --out empty", "is a folder"),
        ("masks --out masks/a.png", "end its name with .csv"),
        ("negative.csv --out negative.csv", "one of the inputs"),
        ("corrupt --out no/s.csv", "no folder"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(cli, masks, tmp_path, words, message):
    for name in ("corrupt/a.png", "twins/a.png", "twins/a.tif"):
        write_mask(tmp_path / name, [[0, 1]])
    (tmp_path / "corrupt/bad.png").write_text("no image")
    (tmp_path / "empty").mkdir()
    (tmp_path / "negative.csv").write_text("id,x\na,1\nb,-1\n")
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    out = [] if "--out" in words else ["--out", "s.csv"]
    status, output, errors = cli("split", *out, *words.split())
    assert (status, output) == (2, "") and message in errors and "Searching" not in errors
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before


def test_a_file_of_plugins_is_loaded(cli, masks, tmp_path):
    source = "import wdes_research as w\nw.register_fitness('first')(lambda p, a: -a[0])\n"
    (tmp_path / "mine.py").write_text(source)
    cli(
        "split",
        "masks",
        "--plugin",
        "mine.py",
        "--fitness",
        "first",
        "--no-coverage",
        "--out",
        "s.csv",
    )
    assert "\n007,4\n" in (tmp_path / "s.csv").read_text()


def test_the_demo_can_be_run_again_but_takes_no_other_folder(cli, masks, tmp_path):
    for _ in range(2):
        status, output, _ = cli("demo")
        assert status == 0 and "synthetic" in output
    assert {"shares.png", "convergence.png", "split.csv"} < {
        p.name for p in (tmp_path / "wdes-demo").iterdir()
    }
    assert cli("demo", "--out", "masks")[0] == 2


@pytest.mark.parametrize("name", ["split", "audit"])
def test_every_flag_is_a_python_keyword(name):
    flags = {action.dest for action in commands()[1][name]._actions}
    keywords = {*inspect.signature(getattr(wdes, name)).parameters, *NAMES, *READ_OPTIONS}
    assert flags - keywords == {"help", "json", "plugin", "quiet", "verbose"}


@pytest.mark.parametrize(
    "words", [["-c", "import wdes_research"], ["-m", "wdes_research", "--help"]]
)
def test_starting_loads_no_heavy_library(words):
    run = subprocess.run(
        [sys.executable, "-X", "importtime", *words], capture_output=True, text=True, check=True
    )
    assert "wdes_research" in run.stderr
    assert not [name for name in ("numba", "matplotlib", "pandas") if name in run.stderr]


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_writes_the_best_split_so_far(tmp_path):
    wdes.synthetic(400).save(tmp_path / "c.csv")
    words = [*WDES, "split", "c.csv", "--effort", "1000", "--out", "s.csv"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(words, cwd=tmp_path, **pipes) as process:
        lines = [process.stderr.readline() for _ in range(2)]
        process.send_signal(signal.SIGINT)
        output, _ = process.communicate()
    assert all("Searching" in line for line in lines)  # and so no word of compiling
    assert process.returncode == 130 and "interrupted" in output
    assert pd.read_csv(tmp_path / "s.csv")["fold"].value_counts().tolist() == [80] * 5


def test_split_says_which_options_the_later_commands_need_again(cli, data):
    data.save("counts.csv")
    words = ["split", "counts.csv", "--method", "random", "--out", "split.csv"]
    assert "the same" not in cli(*words)[1]
    assert "export and score the same --ignore" in cli(*words, "--ignore", data.classes[1])[1]


@pytest.mark.parametrize(
    ("groups", "flags", "remedy"),
    [
        (19, ["--group-pattern", "(.+)_"], "has 19. To get one, add more groups"),
        (20, ["--group-pattern", "(.+)_"], None),
        (20, ["--group-pattern", "(.+)_", "--ratios", "train=3,val=1"], "has 5. To get one, use"),
        (10, ["--sequence", r"(.+)_(\d+)", "--stretch", 4], "shorter --stretch"),
        (10, ["--sequence", r"(.+)_(\d+)", "--stretch", 2], None),
        (10, [], None),
    ],
)
def test_a_split_says_if_its_groups_are_too_few_for_an_interval(cli, groups, flags, remedy):
    ids = [f"v{n // 4}_{n % 4}" for n in range(4 * groups)]
    wdes.from_counts(wdes.synthetic(len(ids), 3).counts, ids=ids).save("counts.csv")
    words = ["counts.csv", "--out", "split.csv", "--method", "random", "--seed", 0]
    status, output, _ = cli("split", *words, *flags)
    assert status == 0
    if remedy is None:
        assert "interval" not in output
    else:
        assert remedy in output.splitlines()[-1]
