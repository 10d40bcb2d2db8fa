"""Damaged input is read or refused, and never crashes. WDES_EXAMPLES=5000 fuzzes for longer."""

import itertools
import json
import random
import re
import shutil
import traceback
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from pycocotools import mask as rle

import wdes_research as wdes
from tests import samples
from tests.data import test_headers as headers
from tests.data import test_objects as boxes
from tests.mangling import mangled
from wdes_research.data import template
from wdes_research.data.labels.legend import read_legend
from wdes_research.data.splits.reader import table_of
from wdes_research.fitness.objective import objectives
from wdes_research.methods.registry import configure
from wdes_research.studies import ablation
from wdes_research.studies.config import read_study

STORED = Path(__file__).parent / "stored/1"
DATA = wdes.from_counts([[5, 1], [4, 0], [3, 3], [1, 9]], ids=list("abcd"), classes=["sky", "car"])
FRAMES = wdes.from_counts(np.ones((12, 2), int), ids=[f"v{n // 6}_{n}" for n in range(12)])
COCO = samples.coco_content(range(2))
RUNS = [
    {"size": [20, 20], "counts": rle.encode(np.asfortranarray(samples.mask(1)))["counts"].decode()},
    {"size": [20, 20], "counts": [44, 4, 352]},
]
CODED = {
    **COCO,
    "annotations": [
        a | {"segmentation": r} for a, r in zip(COCO["annotations"], RUNS, strict=True)
    ],
}
SHAPES = [
    {"label": "a", "points": [[1, 1], [5, 6]] + [[1, 7]] * (kind == "polygon"), "shape_type": kind}
    for kind in ("polygon", "rectangle", "circle", "line")
]
CVAT = """<annotations><meta><task><labels><label><name>a</name></label></labels></task></meta>
<image id="0" name="x/1.jpg" width="9" height="8">
<polygon label="a" points="1,1;5,1;5,5" z_order="1"/>
<mask label="a" rle="1, 2, 1" left="0" top="0" width="2" height="2"/>
<ellipse label="a" cx="4" cy="4" rx="2" ry="1" rotation="30"/></image></annotations>"""


def load(path):
    assert wdes.load(path, max_pixels=1e6, cache=False, jobs=1).counts.min() >= 0


def load_folder(path):
    load(Path.cwd())


def audit(path):
    repr(wdes.score_folds(DATA, table_of(path, DATA), DATA.counts[:, :, None] + [0, 0]))


def metadata(path):
    wdes.Problem(DATA, 2, metadata=path, balance="age,site", block=2)


def study(path):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(ablation, "run_stored", lambda *_: next(iter(())))
        wdes.ablate(**read_study(path))


def result(path):
    found = wdes.load_result(path)
    assert repr(found) and len(found.assignment) and found.to_dict()


def stored_study(path):
    repr(wdes.load_study("study"))


def export(path):
    wdes.export(DATA, [0, 1, 0, 1], to="mmseg", out=".", force=True)


# The file, its valid content (None: that of the sample), what reads it, and a sample around it.
FILES = {
    "counts": ("t.csv", 'id,group,sky,car,void\na,g,1,2,0\n"b",h,"3,000",4,1\n', load, None),
    "rle": ("t.csv", "id,class,rle,width,height\na,x,1 3 9 2,4,5\nb,y,,4,5", load, None),
    "coco": ("t.json", json.dumps(COCO), load, None),
    "coco-rle": ("t.json", json.dumps(CODED), load, None),
    "labelme": (
        "t.json",
        json.dumps({"shapes": SHAPES, "imagePath": "t.jpg", "imageHeight": 9, "imageWidth": 9}),
        load,
        None,
    ),
    "cvat": ("t.xml", CVAT, load, None),
    "cvat-video": ("a.xml", None, load, boxes.cvat_video),
    "coco-boxes": ("a.json", None, load, boxes.coco),
    "via": ("via.json", None, load, boxes.via),
    "voc-boxes": ("Annotations/00.xml", None, load_folder, boxes.voc),
    "ultralytics": ("data.yaml", None, load, headers.ultralytics),
    "nnunet-cases": ("dataset.json", None, load_folder, headers.nnunet),
    "split-yaml": ("t.yaml", "train: [a, b]\nval: [c]\ntest: [d]\n", audit, None),
    "split-rounds": (
        "t.csv",
        "id,fold,role,buffer,inner_x\na,x,fold,y,\nb,y,fold,,0\nc,y,fold,,1\nd,x,fold,,\n",
        lambda path: repr(wdes.audit(DATA, path)),
        None,
    ),
    "study-problem": (
        "study/study.json",
        None,
        lambda path: repr(wdes.load_study("study").result("Paper")),
        lambda to: shutil.copytree(STORED.with_name("2") / "study", to / "study"),
    ),
    "yolo": ("train/labels/00.txt", None, load_folder, samples.yolo),
    "yolo-yaml": ("data.yaml", None, lambda path: (load(path), table_of(path, DATA)), samples.yolo),
    "nnunet": (
        "dataset.json",
        '{"labels": {"background": 0, "both": [1, 2], "cell": 1, "ignore": 3}}',
        load_folder,
        samples.nnunet,
    ),
    "class-lines": ("t.txt", "0 0 0 sky\n9,9,9 car\nroad #ff0000\n", read_legend, None),
    "class-table": ("t.csv", "id,name,r,g,b\n0,sky,0,0,0\n1,car,9,9,9\n", read_legend, None),
    "class-json": (
        "t.json",
        '{"classes": [{"name": "sky", "id": 1, "color": [1, 2, 3]}]}',
        read_legend,
        None,
    ),
    "metadata": (
        "t.csv",
        "id;age;site;x;y\na;1,5;p;0;0\nb;2;q;9;0\nc;3;p;0;9\nd;4;q;9;9\n",
        metadata,
        None,
    ),
    "split": ("t.csv", "id,fold\na,0\nb,1\nc,0\nd,test\n", audit, None),
    "split-nnunet": (
        "t.json",
        '[{"train": ["a", "b"], "val": ["c"]}, {"train": ["c"], "val": ["a", "b"]}]',
        audit,
        None,
    ),
    "split-monai": (
        "t.json",
        '{"training": [{"label": "a", "fold": 0}, {"image": ["b"], "fold": 1}], "testing": ["c"]}',
        audit,
        None,
    ),
    "config": (
        "study.toml",
        None,
        study,
        lambda to: shutil.copytree(STORED, to, dirs_exist_ok=True),
    ),
    "result": ("result.json", None, result, lambda to: shutil.copy(STORED / "result.json", to)),
    "study": (
        "study/study.json",
        None,
        stored_study,
        lambda to: shutil.copytree(STORED / "study", to / "study"),
    ),
    "stability": (
        "stability.json",
        None,
        lambda path: repr(wdes.load_stability(".")),
        lambda to: shutil.copy(STORED / "stability/stability.json", to),
    ),
    "export": (".wdes-export.json", None, export, export),
}
OPTIONS = {
    "ratios": ("train=70,val=15%,test=40", lambda text: wdes.Problem(DATA, ratios=text)),
    "class_weights": ("sky=2,car=0.5", lambda text: wdes.Problem(DATA, 2, class_weights=text)),
    "group_pattern": (r"^([a-d])\w*", lambda text: wdes.Problem(DATA, 2, group_pattern=text)),
    "fitness": (
        "balanced(means=0.5)=2,pld=1",
        lambda text: objectives(wdes.Problem(DATA, 2), configure("wdes", text, {}).fitness),
    ),
    "selection": (
        "tournament(size=5)",
        lambda text: wdes.split(
            DATA, 2, method="wdes", selection=text, population=2, generations=1, seed=0
        ),
    ),
    "remap": (
        "0=road,1-=other,3=void,*=rest",
        lambda text: wdes.from_masks([[[0, 1], [2, 3]]], remap=text),
    ),
    "sequence": (
        r"^(v\d)_(\d+)$",
        lambda text: wdes.Problem(FRAMES, 2, sequence=text, stretch=2, buffer=1),
    ),
    "layout": (
        "**/MT_{class}/{site}/{id}_?*.png",
        lambda text: template.readings(text, ["a/MT_b/c/d_1_2.png", "a_" * 100]),
    ),
    "ignore": ("3,255", lambda text: wdes.from_masks([[[0, 1], [2, 3]]], ignore=text)),
}


def fuzz(valid, read):
    read(valid)
    crashes, refused = {}, 0
    for seed in range(2 * settings.default.max_examples):
        text = mangled(valid, random.Random(seed))
        try:
            read(text)
        except wdes.WdesError:
            refused += 1
        except Exception as error:
            crashes.setdefault(
                repr(error)[:60],
                (
                    seed,
                    text.replace("9" * 4990, "")[:300],
                    "".join(traceback.format_tb(error.__traceback__)[-2:]),
                ),
            )
    assert not crashes, "\n".join(map(str, crashes.items()))
    assert refused


def prepared(case, tmp_path, monkeypatch):
    name, valid, read, sample = FILES[case]
    monkeypatch.chdir(tmp_path)
    path = tmp_path / name
    if sample:
        sample(tmp_path)

    def write_and_read(text):
        path.write_text(text, encoding="utf-8")
        read(path)

    return valid or path.read_text(encoding="utf-8"), write_and_read


@pytest.mark.parametrize("case", FILES)
def test_files(case, tmp_path, monkeypatch):
    fuzz(*prepared(case, tmp_path, monkeypatch))


@pytest.mark.parametrize("case", OPTIONS)
def test_options(case):
    fuzz(*OPTIONS[case])


@pytest.mark.parametrize(
    ("case", "text"),
    [
        ("metadata", "id,age,site,x,y\na,1,p,0,0\nb,2,q,1e22,0\nc,3,p,0,9\nd,4,q,9,9"),
        ("counts", '"",'),
        ("config", f'data = "counts.csv"\nmethod = "wdes"\nseeds = {2**70}'),
        ("stability", (STORED / "stability/stability.json").read_text().replace("[0, 0]", "null")),
        ("metadata", '"",'),
        ("split-nnunet", '["x"]'),
        ("yolo-yaml", f"names: [a, b]\ntrain: {'x' * 5000}"),
        ("config", f"seeds = {'9' * 5000}"),
        ("export", '{"format": "wdes-export", "format_version": 1}'),
        ("result", "[" * 100_000),
    ],
    ids=lambda value: value[:12],
)
def test_damage_that_takes_long_to_find(case, text, tmp_path, monkeypatch):
    _, read = prepared(case, tmp_path, monkeypatch)
    with pytest.raises(wdes.WdesError):
        read(text)


@pytest.mark.parametrize("case", ["selection", "remap", "ignore"])
def test_a_number_beyond_reason_is_no_crash(case):
    valid, read = OPTIONS[case]
    for number, digits in itertools.product(re.finditer(r"\d+", valid), (22, 5000)):
        for huge in ("9" * digits, "9" * digits + "-1"):
            with suppress(wdes.WdesError):
                assert read(valid[: number.start()] + huge + valid[number.end() :]) is not None
