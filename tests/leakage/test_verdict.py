"""The verdict claims no more than was looked at, and advice never parts what belongs together."""

import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import wdes_research as wdes
from tests import samples
from tests.leakage import smooth
from tests.leakage.test_lookalikes import QUICK, add, photo
from tests.plain import write_mask
from wdes_research.leakage.lookalikes import cosines, retrieval

NAMES = list("abcdefghijkl")


@pytest.fixture
def root(cli):
    for n, name in enumerate(NAMES):
        add(Path("d"), name, photo(n), samples.mask(n))
    return Path("d")


def test_what_was_not_checked_comes_first(root):
    assert wdes.split(root, 2, **QUICK).leakage.startswith("No leak was found among 12 photos")
    (root / "images/a.jpg").unlink()
    for options, gap in (
        ({}, "1 image without a photo"),
        ({"duplicates": "off", "group_pattern": "."}, "no photos were compared"),
        ({"buffer": 0}, "no buffer"),
    ):
        result = wdes.split(root, 2, **QUICK, **options)
        for outcome in (result, wdes.audit(root, result, **options)):
            first = outcome.leakage.partition(". ")[0]
            assert repr(outcome).startswith("Not checked: ") and gap in first


def test_the_summary_is_short_and_the_details_have_the_rest(root, cli):
    short = cli("split", root, "--folds", 3, "--out", "s.csv", "--method", "random")[1]
    assert len(short.splitlines()) <= 13 and short.count("LWD") == 1
    for words in ("No leak", "Read d: 12 images", "Every class is in every fold", "a random split"):
        assert words in short
    for command in (("split", root, "--out", "s.csv"), ("audit", root, "s.csv")):
        assert "random (median)" not in cli(*command)[1]
        assert "random (median)" in cli(*command, "--verbose")[1]


def test_the_report_shows_look_alikes_before_the_curve(root):
    add(root, "twin", photo(0), samples.mask(13))
    wdes.split(root, 2, method="wdes", generations=2, report="r.html")
    page = Path("r.html").read_text()
    assert page.index("twin (") < page.index("<h2>Convergence")


def test_every_photo_of_an_image_is_compared(tmp_path):
    for n in range(6):
        write_mask(tmp_path / f"label/{n}.png", samples.mask(n))
        write_mask(tmp_path / f"A/{n}.png", np.asarray(photo(n)))
        write_mask(tmp_path / f"B/{n}.png", np.asarray(photo([0, 11, 11, 13, 3, 15][n])))
    assert wdes.find_duplicates(tmp_path)["group"].tolist() == list("011335")


def test_without_opencv_photos_stop_the_run_and_the_rest_works(root, monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    with pytest.raises(wdes.WdesError, match=r"(?s)\[photos\].*--duplicates off"):
        wdes.split(root, 2, **QUICK)
    assert not wdes.split(root, 2, duplicates="off", **QUICK).leakage.startswith("No leak")
    assert "12 embeddings" in wdes.split(root, 2, embeddings=np.eye(12), **QUICK).leakage


@pytest.mark.parametrize("flags", ["--groups row --groups link", "--groups link,row"])
def test_several_columns_of_groups_are_joined(root, cli, flags):
    rows = np.arange(12)
    facts = pd.DataFrame({"id": NAMES, "row": rows // 2, "link": rows // 4 * 2 + rows % 2})
    facts.to_csv("m.csv", index=False)
    words = f"split d --folds 3 --method random --metadata m.csv {flags} --out s.csv"
    assert cli(*words.split())[0] == 0
    assert pd.read_csv("s.csv").groupby(rows // 4)["fold"].nunique().tolist() == [1, 1, 1]
    result = wdes.split(root, 3, metadata="m.csv", groups=["row", "link"], **QUICK)
    add(root, "m", photo(20), samples.mask(13))
    pd.concat([facts, facts[:1].assign(id="m")]).to_csv("m.csv", index=False)
    grown = wdes.split(root, 3, pin=result, **QUICK).assignment
    assert grown["m"] == grown["a"]


@pytest.mark.parametrize(
    "flags",
    [
        "--folds 2 --folds 3",
        "--group-pattern a --group-pattern b",
        "--metadata a.csv --metadata b.csv",
        "--snap --no-snap",
        "--local-search anneal --no-local-search",
    ],
)
def test_a_flag_with_two_values_is_refused(cli, flags):
    status, _, errors = cli("split", "d", "--out", "s.csv", *flags.split())
    assert status == 2 and "Keep one" in errors


def follow(cli, source, option):
    """Split, split again with the option that the warning gives, and return that split."""
    words = ("split", source, "--folds", 3, "--method", "random", "--seed", 0, "--out", "s.csv")
    _, summary, errors = cli(*words)
    assert "--balance" not in errors and not summary.startswith("No leak")
    advised = re.search(rf'pass ((?:--metadata ".*" )?{option} ".*")\.', errors)[1]
    assert cli(*words, *shlex.split(advised))[0] == 0
    return pd.read_csv("s.csv").set_index("id")["fold"]


@pytest.mark.parametrize("name", ["{n}", "frame{shuffled}"])
def test_videos_that_go_with_the_classes_are_kept_whole(cli, name):
    videos = np.repeat(["dock", "gate", "lobby", "road", "shop", "yard"], 20)
    rows = np.arange(120)
    ids = [f"{v}/" + name.format(n=n % 20, shuffled=7 * n % 20) for n, v in enumerate(videos)]
    counts = [[50, (1 + n % 20) * (n < 60), (1 + n % 20) * (n >= 60)] for n in rows]
    wdes.from_counts(counts, ids=ids).save("c.csv")
    assert follow(cli, "c.csv", "--group-pattern").groupby(videos).nunique().max() == 1


@pytest.mark.parametrize("name", ["clip{video}_frame{n}", "IMG_{video}_MOV-{n}_jpg"])
def test_frames_among_stills_are_pointed_out(cli, name):
    stills = [a + b for a in NAMES for b in "xyz"]
    frames = [name.format(video=n // 4, n=n) for n in range(12)]
    wdes.from_counts(np.ones((48, 2), int), ids=stills + frames).save("c.csv")
    folds = follow(cli, "c.csv", "--group-pattern")
    assert folds[frames].groupby(np.arange(12) // 4).nunique().max() == 1


@pytest.mark.parametrize("place", ["in the source", "beside the masks", "in the table of pairs"])
def test_a_column_of_patients_is_pointed_out(root, cli, place):
    facts = pd.DataFrame({"Patient ID": np.arange(12) // 4, "image": [f"{n}.jpg" for n in NAMES]})
    if place == "in the table of pairs":
        facts = facts.assign(
            image="images/" + facts["image"], mask=[f"masks/{n}.png" for n in NAMES]
        )
    if place == "beside the masks":
        facts = facts.rename(columns={"image": "scan"})
    facts.to_csv("d/facts.csv", index=False)
    samples.write(root / "broken.csv", 'a,"b\n1,2,3,4\n')
    source = {"in the source": "d", "beside the masks": "d/masks"}.get(place, "d/facts.csv")
    assert follow(cli, source, "--groups").groupby(np.arange(12) // 4).nunique().max() == 1


def test_the_test_part_may_be_a_number_of_images(data):
    assert wdes.split(data, 3, test=7, **QUICK).sizes["test"] == 7
    for test in (1, 2.5, 58):
        with pytest.raises(wdes.WdesError, match="from 2 to 57"):
            wdes.split(data, 3, test=test)


@pytest.mark.parametrize("pair", [(179.99, -179.99), (359.99, 0.01), (-0.01, 359.97)])
def test_longitudes_wrap_around(pair):
    data = wdes.from_counts(np.ones((4, 2), int))
    places = {"lon": [*pair, 90, 90.2], "lat": [5] * 4}
    audit = wdes.audit(data, ["train", "val"] * 2, metadata=places, block=0.001, buffer=0.1)
    assert audit.too_near == ["0"]


@pytest.mark.parametrize(("crs", "blocks"), [(7844, 6), (6318, 6), (2193, 1)])
def test_degrees_are_known_by_their_reference_system(crs, blocks):
    from wdes_research.leakage.groups import find_groups
    from wdes_research.leakage.metadata import with_metadata

    places = {"x": 140 + np.arange(6) / 20, "y": [30] * 6, "crs": [crs] * 6}
    data = with_metadata(wdes.from_counts(np.ones((6, 2), int)), places)
    assert len(set(find_groups(data, None, None, 1000, None))) == blocks


def smooth_dataset(root, make, copies):
    for n in range(20):
        add(root, f"a{n}", make(n), np.roll(samples.mask(n % 10), n // 10, axis=0))
    for n in range(copies):
        add(root, f"b{n}", smooth.augmented(make(n), n), samples.mask(n, label=2))
    return wdes.find_duplicates(root).set_index("id")["group"]


def test_turned_and_sheared_copies_of_smooth_things_are_found(tmp_path):
    groups = smooth_dataset(tmp_path, smooth.fruit, 10)
    assert sum(groups[f"b{n}"] == f"a{n}" for n in range(10)) >= 8
    assert groups.filter(like="a").is_unique


@pytest.mark.parametrize("make", [smooth.cell, smooth.chest])
def test_smooth_strangers_stay_apart_and_the_verdict_counts_them(tmp_path, make):
    assert smooth_dataset(tmp_path, make, 0).is_unique
    leakage = wdes.split(tmp_path, 2, **QUICK).leakage
    assert (
        int(re.match(r"Not checked: altered copies of (\d+) photos too smooth", leakage)[1]) >= 10
    )


def test_neighbours_in_a_cell_are_exact():
    vectors = np.random.default_rng(0).integers(-127, 128, (300, 32), np.int8)
    ((_, near, distances),) = retrieval.neighbours(vectors, 6, map)
    every = np.square(vectors[:, None].astype(int) - vectors).sum(axis=2)
    assert np.array_equal(near, np.argsort(every, kind="stable")[:, :7])
    assert np.array_equal(distances, np.sort(every)[:, :7])


@pytest.mark.parametrize("exact", [10**6, 100])
def test_similar_embeddings_are_found_in_cells_too(monkeypatch, exact):
    monkeypatch.setattr(cosines, "EXACT", exact)
    monkeypatch.setattr(cosines, "PRODUCTS", 10_000)
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(1500, 64))
    vectors[100:200] = vectors[:100] + 0.15 * rng.normal(size=(100, 64))
    vectors[200:300] = vectors[200] + 0.05 * rng.normal(size=(100, 64))  # more than a row keeps
    groups = wdes.find_duplicates(np.ones((1500, 1), int), embeddings=vectors)["group"]
    assert groups.tolist() == [*range(100), *range(100), *[200] * 100, *range(300, 1500)]
