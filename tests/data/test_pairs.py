"""Pairing photos with masks, the checks on its outcome, and the table of pairs."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import wdes_research as wdes
from tests import samples
from tests.plain import write_mask
from wdes_research.data.readers.partners import pair

COUNT = 12
AREAS = [4 * (2 + n) for n in range(COUNT)]


def photo(seed, size=(20, 20)):
    return np.random.default_rng(seed).integers(256, size=(*size, 3), dtype=np.uint8)


def lay_out(root, masks, photos, size=(20, 20)):
    """Image n's masks and photos, at paths in which {n}, {k}, {clip} and {word} vary."""
    for n in range(COUNT):
        names = {"n": n, "k": n % 6, "clip": ("red-kite", "ski")[n // 6], "word": "abcdefghijkl"[n]}
        names["v"] = n // 6 + 1
        for pattern in masks.split():
            write_mask(root / pattern.format(**names), samples.mask(n))
        for pattern in photos.split():
            write_mask(root / pattern.format(**names), photo(n, size))
    return root


def assert_paired(data):
    """Each image has the photo that was drawn for its mask."""
    assert sorted(data.to_frame()["1"]) == AREAS
    for area, item in zip(data.to_frame()["1"], data.origin.layout.items, strict=True):
        assert item.images
        for path in item.images:
            assert np.array_equal(np.asarray(Image.open(path)), photo(AREAS.index(area)))


@pytest.mark.parametrize(
    ("masks", "photos"),
    [
        ("masks/{n}_mask.png", "images/{n}_shot.png"),
        ("masks/gt{n:04}.png", "images/in{n:04}.png"),
        ("masks/gt{n}.png", "images/frame_{n:05}.png"),
        ("masks/{n}_manual1.png", "images/{n}_training.png"),
        ("masks/{clip}_truth_{k}.png", "images/{clip}_camera_{k}.png"),
        ("masks/image_{n}_outline.png", "images/image_{n}_image.png"),
        ("masks/{word}Truth.png", "images/{word}Photo.png"),
        ("masks/{word}.png", "images/{word}_red.png images/{word}_nir.png"),
        ("{clip}/groundtruth/gt{k:06}.png", "{clip}/input/in{k:06}.png"),
        ("label/{clip}/{k}.png", "before/{clip}/{k}.png after/{clip}/{k}.png"),
        ("{word}_mask.png", "{word}_shot.png"),
        ("truth/{n}.png", "input/{n}.png"),
        ("masks/{word}_seg.png", "images/{word}_T2w.png images/{word}_acq-x_T1w.png"),
        ("0{v}_GT/SEG/man_seg{k:03}.png", "0{v}/t{k:03}.png"),
        ("gt{n:04}.png", "in{n:04}.png"),
        ("{word}/drawn.png", "{word}/taken.png"),
    ],
)
def test_a_fixed_difference_of_names_needs_no_option(tmp_path, masks, photos):
    data = wdes.load(lay_out(tmp_path, masks, photos))
    assert_paired(data)
    assert {len(item.images) for item in data.origin.layout.items} == {len(photos.split())}


WORDS = st.sampled_from(["", "in", "gt", "raw_", "x-ray ", "L2_"])
ENDINGS = st.sampled_from(["", "_shot", "_a", ".ome", "-v2", "_1st"])


@given(st.sets(st.integers(0, 999), min_size=4, max_size=30), WORDS, WORDS, ENDINGS, ENDINGS)
def test_no_fixed_words_make_a_false_pair(numbers, start, other_start, end, other_end):
    numbers = sorted(numbers)
    masks = [Path(f"masks/{start}{n}{end}.png") for n in numbers[1:]]
    photos = [Path(f"images/{other_start}{n}{other_end}.jpg") for n in numbers[:-1]]
    assert pair(masks, photos) == [*((file,) for file in photos[1:]), ()]


@pytest.mark.parametrize("cases", [3, 60])
def test_folders_settle_a_name_that_recurs(cases):
    homes = [f"{a}/{b}" for a in range(cases) for b in range(3)]
    masks = [Path(f"masks/{home}/0.png") for home in homes]
    photos = [Path(f"images/{home}/0.jpg") for home in homes]
    assert pair(masks, photos[1:]) == [(), *((file,) for file in photos[1:])]


def test_a_video_without_photos_takes_none_from_another():
    masks = [Path(f"{video}/masks/{n}.png") for video in ("road", "yard") for n in range(2)]
    photos = [Path(f"road/images/{n}.jpg") for n in range(2)]
    assert pair(masks, photos) == [(photos[0],), (photos[1],), (), ()]


def test_leftovers_are_not_paired_by_their_numbers():
    masks = [Path(f"masks/{v}_{n}.png") for v in "abc" for n in range(4)]
    photos = [Path(f"images/{v}_{n}.jpg") for v in "abd" for n in range(4)]
    assert pair(masks, photos)[8:] == [()] * 4
    masks = [Path(f"train/masks/train_{n}.png") for n in range(4)]
    assert not any(pair(masks, [Path(f"test/images/test_{n}.jpg") for n in range(4)]))


def refusal(cli, *words):
    status, _, errors = cli("count", *words, "--out", "c.csv")
    assert status == 2
    return errors


def offered_table(cli, errors):
    assert cli(*shlex.split(re.search(r"wdes (count .*)", errors)[1]))[0] == 0
    return "pairs.csv"


@pytest.mark.parametrize(
    ("masks", "photos", "cause"),
    [
        ("{clip}_mask/{k}.png", "{clip}/{k}.png", "look like masks (red-kite_mask/0.png"),
        ("masks/{n}.png fov/{n}.png", "images/{n}.png", "look like masks (fov/0.png"),
        ("{word}_1stXY.png {word}_2ndXY.png", "{word}.png", "24 masks for 12 images"),
        ("masks/gt{n}a.png masks/gt{n}b.png", "images/in{n}.png", "24 masks for 12 images"),
        ("masks/{n}.png labels/{n}.png", "images/{n}.png", "several label folders"),
    ],
)
def test_a_wrong_reading_stops_and_its_advice_works(cli, tmp_path, masks, photos, cause):
    errors = refusal(cli, lay_out(Path("d"), masks, photos))
    assert cause in errors
    assert_paired(wdes.load("d", masks=re.search(r"--masks '(.*?)'", errors)[1]))
    if layout := re.search(r"pass --layout '(.*?)'", errors):
        assert_paired(wdes.load("d", layout=layout[1]))
    assert_paired(wdes.load(offered_table(cli, errors)))


def test_names_that_say_nothing_stop_until_the_table_is_filled_in(cli):
    errors = refusal(cli, lay_out(Path("d"), "masks/{word}.png", "images/{n:02}.png"))
    assert "12 of 12 masks pair with no photo" in errors
    assert len(wdes.load(re.search(r"give (\S+) as the source\.", errors)[1])) == COUNT
    assert "Put each photo in the row of its mask" in refusal(cli, offered_table(cli, errors))
    table = pd.read_csv("pairs.csv").apply(lambda column: column.dropna().tolist())
    table.to_csv("pairs.csv", index=False)
    assert_paired(wdes.load("pairs.csv"))
    assert "may hold your corrections" in refusal(cli, "d", "--write-pairs", "pairs.csv")


def test_several_masks_of_unknown_photos_can_be_joined_without_them(cli):
    lay_out(Path("d"), "masks/{word}_x{n}.png masks/{word}_y{n}.png", "images/{n}00.png")
    source, layout = re.search(r"give (\S+) .* --layout '(.*?)'", refusal(cli, "d")).groups()
    assert wdes.load(source, layout=layout).to_frame()["1"].tolist() == AREAS


@pytest.mark.parametrize(("size", "stops"), [((40, 40), False), ((20, 30), True)])
def test_a_guessed_pair_must_have_one_shape(cli, size, stops):
    lay_out(Path("d"), "masks/gt{n}.png", "images/in{n}.png", size)
    status, _, errors = cli("count", "d", "--out", "c.csv")
    assert (status == 2, "shapes differ" in errors) == (stops, stops)
    assert wdes.load("d/masks").origin.layout.has_photos != stops


def pairs_table(**columns):
    lay_out(Path("d"), "x/{word}.png", "y/{n:02}.png")
    paths = {"image": [f"y/{n:02}.png" for n in range(COUNT)]}
    paths["mask"] = [f"x/{word}.png" for word in "abcdefghijkl"]
    return pd.DataFrame(paths | columns)


def test_a_table_of_pairs_serves_every_command(cli):
    pairs_table(patient=np.arange(COUNT) // 2).to_csv("d/pairs.csv", index=False)
    samples.write(Path("d/classes.txt"), "ground\ncell")
    data = wdes.load("d/pairs.csv")
    assert data.classes == ("ground", "cell")
    for name, mask in data.paths["mask"].items():
        write_mask(Path(f"said/{name}.png"), np.asarray(Image.open(mask)))
    for words in (
        "split d/pairs.csv --folds 3 --groups patient --method random --out s.csv --report r.html",
        "audit d/pairs.csv s.csv --groups patient --strict",
        "duplicates d/pairs.csv",
        "export d/pairs.csv s.csv --to folders --out files",
        "export d/pairs.csv s.csv --to monai --out lists",
        "score d/pairs.csv s.csv said",
        "count d/pairs.csv --explain",
    ):
        status, _, errors = cli(*words.split())
        assert status == 0, errors
    assert pd.read_csv("s.csv").groupby(np.arange(COUNT) // 2)["fold"].nunique().max() == 1
    assert cli("split", "d/pairs.csv", "--out", "d/pairs.csv")[0] == 2


@pytest.mark.parametrize(
    "form", ["windows", "absolute", "elsewhere", "xlsx", "parquet", "headings"]
)
def test_a_table_of_pairs_as_people_save_it(cli, form):
    table, path = pairs_table(), Path("d/pairs.csv")
    if form == "windows":
        table.map(lambda cell: cell.replace("/", "\\")).to_csv(path, sep=";", encoding="utf-16")
    elif form == "absolute":
        table.map(lambda cell: Path("d", cell).absolute()).to_csv(path := "p.csv", index=False)
    elif form == "elsewhere":
        Path("lists").mkdir()
        table.map("../d/{}".format).to_csv(path := "lists/p.csv", index=False)
    elif form == "headings":
        table.set_axis(["Image path", "Mask path"], axis=1).to_csv(path, index=False)
    else:
        path = path.with_suffix(f".{form}")
        (table.to_excel if form == "xlsx" else table.to_parquet)(path, index=False)
    assert_paired(wdes.load(path))


@pytest.mark.parametrize("classes", [None, ["cup", "lid"] * 6])
def test_rows_of_one_image_are_joined(cli, classes):
    table = pairs_table(rater=["x", "y"] * 6, site=np.arange(COUNT) // 6)
    table["image"] = np.repeat(table["image"][:6], 2).tolist()
    table.loc[1, "image"] = "./y/../y/00.png"
    (table.assign(mask_class=classes) if classes else table).to_csv("d/p.csv", index=False)
    data = wdes.load("d/p.csv")
    found = data.to_frame().iloc[0].to_dict()
    assert found == ({"background": 388, "cup": 8, "lid": 4} if classes else {"0": 388, "1": 12})
    assert data.metadata.to_dict("list") == {"site": list("000111")}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"mask": "x/gone.png"}, "x/gone.png in row 1.*table's own folder"),
        ({"image": "y/00.png", "group": range(COUNT)}, "two groups"),
        ({"mask_class": ["cup"] + [""] * 11}, "row 2: mask_class is blank"),
    ],
)
def test_a_faulty_table_of_pairs_is_refused(cli, change, message):
    pairs_table(**change).to_csv("d/p.csv", index=False)
    with pytest.raises(wdes.WdesError, match=message):
        wdes.load("d/p.csv")


def test_a_class_called_mask_makes_no_table_of_pairs(tmp_path):
    samples.write(tmp_path / "c.csv", "image,face,mask\na.png,5,1\nb.png,4,0\n")
    assert wdes.load(tmp_path / "c.csv").classes == ("face", "mask")


@pytest.mark.parametrize("layout", [None, "masks/{class}/{id}.png"])
def test_the_written_table_of_a_readable_folder_gives_the_same_dataset(cli, layout):
    masks = "masks/cup/{n}.png masks/lid/{n}.png" if layout else "masks/{n}_mask.png"
    lay_out(Path("d"), masks, "images/{n}.png")
    expected = wdes.load("d", layout=layout)
    assert wdes.load("d", layout=layout, write_pairs="pairs.xlsx").hash == expected.hash
