"""One record of what belongs together: what `split` keeps is what `audit` checks."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import wdes_research as wdes
from tests import plain, samples
from tests.leakage.test_lookalikes import photo

QUICK = {"method": "random", "seed": 0}
N = np.arange(60)
PARTS = [{"folds": 3}, {"folds": 2, "inner": 2}, {"folds": 2, "test": 0.2}]
PARTS += [{"ratios": {"train": 4, "val": 1, "test": 1}}]
KINDS = ["column", "declared", "copies", "chain", "names", "frames", "ground"]


def source(kinds, rng):
    """A synthetic dataset with these kinds of tie, its options, and which images are tied."""
    ids, options, is_tied = [f"v{n // 30}_{n % 30}" for n in N], {}, np.zeros((60, 60), bool)
    facts, vectors = pd.DataFrame(index=N), np.eye(60)

    def tie(pairs):
        labels = N.copy()
        labels[pairs[:, 1]] = pairs[:, 0]
        is_tied[labels[:, None] == labels] = True
        return labels

    pairs = rng.permutation(60)[:32].reshape(4, 4, 2)
    if "column" in kinds and "frames" not in kinds:
        facts["group"] = tie(pairs[0])
    if "declared" in kinds:
        options["groups"] = tie(pairs[1])
    if "copies" in kinds:
        vectors = vectors[tie(pairs[2])]
    if "chain" in kinds:  # each is like the next, and unlike the one after that
        length = rng.integers(3, 50)
        vectors = np.hstack([vectors, np.zeros((60, 80))])
        vectors[:length] = 0
        for n in range(length):
            vectors[n, 60 + n : 85 + n] = 1
        unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        is_tied[:length] &= "copies" not in kinds
        is_tied[:, :length] &= "copies" not in kinds
        is_tied |= unit @ unit.T > 0.95
    if {"copies", "chain"} & kinds:
        options["embeddings"] = vectors
    if "names" in kinds:
        ids = [f"{label}_jpg.rf.{n}" for n, label in enumerate(tie(pairs[3]))]
    if "frames" in kinds:
        facts["video"], facts["frame"], options["sequence"] = N // 30, N % 30, "video,frame"
        is_tied |= (abs(N[:, None] - N) == 1) & (N[:, None] // 30 == N // 30)
    if "ground" in kinds:
        left = np.cumsum(rng.choice([6, 12], 60))
        facts = facts.assign(xmin=left, xmax=left + 10, ymin=0, ymax=10)
        is_tied |= abs(left[:, None] - left) < 10
    data = wdes.from_counts(wdes.synthetic(60, 3, rarity=0.9).counts, ids=ids)
    if facts.shape[1]:
        options["metadata"] = facts.set_axis(data.index)
    np.fill_diagonal(is_tied, False)
    return data, options, is_tied


def split_unless_refused(data, **options):
    """Groups of scattered frames can leave nothing to train on."""
    try:
        return wdes.split(data, **options)
    except wdes.WdesError as error:
        assert "no training image" in str(error)
        assume(False)


def leaks(audit):
    return [text for text in audit.problems if text.startswith(("Leakage", "Not checked"))]


@settings(max_examples=2 * settings().max_examples)
@given(
    st.sets(st.sampled_from(KINDS), min_size=1, max_size=3),
    st.sampled_from(PARTS),
    st.sampled_from(["random", "ips", "wdes", "memetic", "nsga2"]),
    plain.seeds,
)
def test_an_audit_passes_what_split_made_and_fails_once_a_tied_image_moves(
    kinds, parts, method, seed
):
    rng = np.random.default_rng(seed)
    data, options, is_tied = source(kinds, rng)
    budget = {} if method in ("random", "ips") else {"effort": 0.01}
    result = split_unless_refused(data, method=method, seed=seed, **parts, **options, **budget)
    rounds = [(train, held) for _, train, held in result.partition.contrasts()]
    rounds += [pair for fold in result.partition.inner for pair in result.inner(fold)]
    assert not any(is_tied[np.ix_(train, held)].any() for train, held in rounds)
    with tempfile.TemporaryDirectory() as folder:
        result.save(path := Path(folder, "s.csv"))
        assert leaks(wdes.audit(data, path, **options)) == []
        assert "No leak" in result.leakage
        table = pd.read_csv(path, dtype=str, keep_default_na=False)
    # Move an image that a round trains on into that round's held-out part, beside the buffer.
    train, held = rounds[0]
    movable = train[is_tied[np.ix_(train, train)].any(axis=1)]
    assume(len(movable))
    table.loc[rng.choice(movable), "fold"] = table["fold"][held[0]]
    assert leaks(wdes.audit(data, table.filter(["id", "fold", "buffer"]), **options))


@given(
    st.sets(st.sampled_from(KINDS), min_size=1, max_size=3),
    st.sampled_from(PARTS),
    st.sampled_from([{"buffer": 0}, {"duplicates": "warn"}, {"groups": "none"}]),
    plain.seeds,
)
def test_an_audit_with_the_same_way_out_passes_too(kinds, parts, way_out, seed):
    data, options, _ = source(kinds, np.random.default_rng(seed))
    result = split_unless_refused(data, method="random", seed=seed, **parts, **options | way_out)
    assert leaks(wdes.audit(data, result, **options | way_out)) == []


def test_a_copy_in_validation_and_test_is_a_leak(data):
    vectors, parts = np.eye(60), np.repeat(["train", "val", "test"], 20)
    vectors[59] = vectors[20]
    assert wdes.audit(data, parts, embeddings=vectors).look_alikes == [[data.ids[20], data.ids[59]]]


@pytest.mark.parametrize("columns", [1, 10])
def test_a_chain_of_tiles_is_cut_into_few_pieces_of_exact_sizes(columns):
    y, x = 8 * np.array(np.divmod(np.arange(200), columns))
    boxes = {"xmin": x, "xmax": x + 10, "ymin": y, "ymax": y + 10}
    result = wdes.split(wdes.synthetic(200, 3), 5, metadata=boxes, **QUICK)
    assert result.sizes.tolist() == [40] * 5 and len(set(result.partition.groups)) == 10
    assert min(result.partition.kept()) > (0.95 if columns == 1 else 0.65)


def test_a_sources_groups_keep_exact_sizes_if_asked_and_are_still_balanced():
    data = wdes.synthetic(600, 5, groups=90, seed=1)
    exact, loose = (wdes.split(data, 4, seed=0, effort=0.1, size_tolerance=t) for t in (0, None))
    assert exact.sizes.tolist() == [150] * 4 != loose.sizes.tolist()
    assert exact.metrics["lwd"] < 0.6 * exact.random_metrics["lwd"]


def test_too_few_groups_of_the_source_name_ways_on_that_work():
    frame = wdes.synthetic(60, 3).to_frame().set_axis([f"v{n // 30}_{n}" for n in N])
    frame.insert(0, "group", N // 30)
    with pytest.raises(
        wdes.WdesError, match=r"2 groups.*--sequence.*--folds groups.*--groups none"
    ):
        wdes.split(frame, 5, **QUICK)
    for way_on in ({"sequence": r"(v\d)_(\d+)"}, {"folds": "groups"}, {"groups": "none"}):
        assert len(wdes.split(frame, **way_on, **QUICK).sizes) > 1
    with pytest.warns(wdes.WdesWarning, match="take the place of the source's"):
        wdes.split(frame, 2, groups=N // 5, **QUICK)


def test_camvid_by_name_is_cut_into_stretches(real):
    result = wdes.split("dataset:camvid11", 5, **QUICK)
    assert (
        result.settings["stretch"] == 35 and wdes.audit("dataset:camvid11", result).too_near == []
    )
    assert wdes.split("dataset:camvid11", 5, groups="none", **QUICK).partition.groups is None


@pytest.mark.parametrize("groups", [None, "none", "group"])
def test_a_study_says_once_what_it_leaves_out(grouped, groups):
    with warnings.catch_warnings(record=True, action="always") as caught:
        wdes.ablate(
            grouped, method="random", grid={"folds": [2, 3]}, groups=groups, seeds=1, jobs=1
        )
    assert sum("ignores the source's groups" in str(w.message) for w in caught) == (groups is None)
    assert wdes.Problem(grouped, groups=groups).n_units == (30 if groups == "group" else 120)


@pytest.mark.parametrize(
    "options",
    [
        {"images": "nowhere"},
        {"duplicates": "warn"},
        {"duplicates": "off", "images": "photos"},
    ],
)
def test_a_problem_ignores_no_option(data, options):
    with pytest.raises(wdes.WdesError):
        wdes.Problem(data, **options)
    assert wdes.Problem(data, embeddings=np.eye(60)[N // 2]).n_units == 30


def geotiff(path, pixels, left, top, step, code):
    keys = (1, 1, 0, 1, 2048 if code == 4326 else 3072, 0, 1, code)
    tags = [(33550, "d", 3, (step, step, 0)), (33922, "d", 6, (0, 0, 0, left, top, 0))]
    path.parent.mkdir(exist_ok=True)
    tifffile.imwrite(path, pixels, extratags=[*tags, (34735, "H", 8, keys)])


@pytest.mark.parametrize("located", ["masks", "images"])
def test_one_place_in_two_reference_systems_is_shared_ground(tmp_path, located):
    """9 degrees east is the middle of UTM zone 32, and a degree of latitude is 110.6 km."""
    for n in range(12):
        place = (
            (500_000, 110_600 * (n // 2) + 900, 90, 32632) if n % 2 else (9, n // 2, 0.001, 4326)
        )
        pixels = samples.mask(n) if located == "masks" else np.asarray(photo(n).resize((20, 20)))
        geotiff(tmp_path / located / f"{n:02}.tif", pixels, *place)
        if located == "images":
            samples.put(tmp_path / f"masks/{n:02}.png", samples.mask(n))
    folds = wdes.split(tmp_path, 3, **QUICK).assignment.to_numpy()
    assert (folds[::2] == folds[1::2]).all()
    assert len(wdes.audit(tmp_path, ["train", "val"] * 6).too_near) == 6


def test_a_buffer_in_metres_holds_across_the_date_line(data):
    places = {"lat": N // 2 * 0.1, "lon": np.where(N % 2, 179.999, -179.999)}
    with pytest.warns(wdes.WdesWarning, match="degrees.*in metres"):
        audit = wdes.audit(data, ["train", "val"] * 30, metadata=places, block=5000, buffer=300)
    assert len(audit.too_near) == 30


def test_photos_that_are_missing_fail_a_strict_audit(tmp_path):
    samples.lay_out(tmp_path, "masks/{n}.png", "images/{n}.png")
    assert wdes.audit(tmp_path, np.arange(12) % 2).ok
    (tmp_path / "images/03.png").unlink()
    with pytest.raises(wdes.WdesError, match=r"Not checked.*missing.*\(03\)"):
        wdes.audit(tmp_path, np.arange(12) % 2, strict=True)


def test_coco_parts_may_share_an_image_or_only_its_name(tmp_path):
    for part, numbers in (("train", [0, 1, 2]), ("val", [2, 3])):
        samples.write(
            tmp_path / f"annotations/instances_{part}.json", samples.coco_content(numbers)
        )
    assert wdes.audit(tmp_path).repeated == ["02"]
    name = samples.coco_content([2])["images"][0]["file_name"]
    for n, part in enumerate(("train", "val")):
        (tmp_path / part).mkdir()
        photo(n).save(tmp_path / part / name)
    assert len(wdes.load(tmp_path)) == 5 and not wdes.audit(tmp_path).repeated


def test_an_edited_split_that_parts_its_own_groups_is_not_exported(grouped, tmp_path):
    wdes.split(grouped, 5, out=tmp_path / "s.csv", **QUICK)
    table = pd.read_csv(tmp_path / "s.csv")
    row = table["group"].duplicated().idxmax()
    table.loc[row, "fold"] = (table["fold"][row] + 1) % 5
    with pytest.raises(wdes.WdesError, match=table["group"][row]):
        wdes.export(grouped, table, to="nnunet", out=tmp_path / "out")


def test_outputs_appear_together_or_not_at_all(data, tmp_path, monkeypatch):
    def fail(*_, **__):
        raise wdes.WdesError("Cannot write the report.")

    monkeypatch.setattr("wdes_research.plot.report.page.write_text", fail)
    outputs = {
        "out": tmp_path / "s.csv",
        "save": tmp_path / "r.json",
        "report": tmp_path / "r.html",
    }
    with pytest.raises(wdes.WdesError, match="the report"):
        wdes.split(data, repeats=2, **outputs, **QUICK)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "content", [b"patient,diagnosis\nx,y\n", b"id,fold,notes\na,0,x\n", b"\0\1"]
)
def test_a_repeat_replaces_only_a_split_of_ours(data, tmp_path, content):
    for _ in range(2):
        result = wdes.split(data, repeats=2, out=tmp_path / "s.csv", **QUICK)
    (tmp_path / "s_2.csv").write_bytes(content)
    with pytest.raises(wdes.WdesError, match="no split of ours"):
        result.save(tmp_path / "s.csv")
    assert (tmp_path / "s_2.csv").read_bytes() == content
