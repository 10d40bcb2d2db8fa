import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

import wdes_research as wdes
from tests.plain import write_mask
from wdes_research.data.pixels import counter
from wdes_research.data.pixels.reading import count_labels

MASK = np.array([[0, 0, 3], [7, 3, 3]], np.uint8)


@given(
    arrays(st.sampled_from(["u1", "i1", "?", ">u2", "i8"]), array_shapes(min_dims=2, max_dims=3))
)
def test_counting_agrees_with_numpy(mask):
    labels, pixels = np.unique(mask, return_counts=True)
    assert count_labels(mask) == dict(zip(labels.tolist(), pixels.tolist(), strict=True))


def test_grey_palette_and_16_bit_masks_give_their_indices(tmp_path):
    write_mask(tmp_path / "grey.png", MASK)
    write_mask(tmp_path / "wide.png", MASK.astype(np.uint16) * 1000)
    write_mask(tmp_path / "rgb.png", np.dstack([MASK] * 3))
    palette = Image.fromarray(MASK)
    palette.putpalette(bytes(range(255, 0, -1)))
    palette.save(tmp_path / "palette.png")
    frame = wdes.load(tmp_path).to_frame()
    assert list(frame.columns) == ["0", "3", "7", "3000", "7000"]
    assert frame.loc[["grey", "palette", "rgb"]].to_numpy().tolist() == [[2, 3, 1, 0, 0]] * 3
    assert frame.loc["wide"].tolist() == [2, 0, 0, 3, 1]


@pytest.mark.parametrize(
    ("labels", "ignore", "classes"),
    [
        ([0, 255], None, ("0", "255")),
        ([0, 127, 255], None, ("0", "127", "255")),
        ([0, 1, 20, 255], None, ("0", "1", "20")),
        ([0, 1, 255], "none", ("0", "1", "255")),
        ([0, 1, 2], [0, 2], ("1",)),
        ([-1, 0, 1], None, ("0", "1")),
    ],
)
def test_void_is_decided_from_the_whole_dataset_and_can_be_overridden(labels, ignore, classes):
    data = wdes.from_masks([np.full((2, 2), label) for label in labels], ignore=ignore)
    assert data.classes == classes
    assert bool(data.notes) == (ignore is None)


@pytest.mark.parametrize(
    "text",
    [
        "sky\nb\nc\ncar\ne\nf\ng\ncar\n",
        "label,name\n0,sky\n3,car\n7,car",
        '{"sky": 0, "car": 3, "void": 7}',
    ],
)
def test_a_file_names_and_merges_classes(tmp_path, text):
    (tmp_path / "names.txt").write_text(text)
    data = wdes.from_masks([MASK], classes=tmp_path / "names.txt")
    assert data.classes == ("sky", "car")
    assert data.counts.tolist() == [[2, 3 if "void" in text else 4]]


def test_a_label_without_a_name_is_refused():
    with pytest.raises(wdes.WdesError, match="label 3, 7 has no class name"):
        wdes.from_masks([MASK], classes=["sky"])


@pytest.mark.parametrize(
    ("files", "ids"),
    [
        (["train/a/007.png", "val/NA.v2.png"], ("a/007", "NA.v2")),
        (["train/x.png", "val/x.png"], ("train/x", "val/x")),
        (["x.png", ".y.png", "__MACOSX/x.png", ".cache/z.png"], ("x",)),
    ],
)
def test_ids_are_paths_without_suffix_or_part(tmp_path, files, ids):
    for name in files:
        write_mask(tmp_path / name, MASK)
    assert wdes.load(tmp_path).ids == ids


def test_every_corrupt_mask_is_named(tmp_path):
    for n in range(8):
        write_mask(
            tmp_path / f"{n}.png", np.random.default_rng(n).integers(5, size=(40, 40), dtype="u1")
        )
    (tmp_path / "1.png").write_bytes(b"")
    (tmp_path / "6.png").write_bytes((tmp_path / "6.png").read_bytes()[:200])
    with pytest.raises(wdes.WdesError, match=r"(?s)2 of 8 .*1\.png.*6\.png"):
        wdes.load(tmp_path)


def test_threads_and_processes_count_as_one_worker_does(tmp_path, monkeypatch):
    for n in range(30):
        write_mask(tmp_path / f"{n}.png", np.roll(MASK, n) * (n % 3))
    alone = wdes.load(tmp_path, jobs=1).hash
    assert wdes.load(tmp_path, jobs=2, cache=False).hash == alone
    monkeypatch.setattr(counter, "PROCESS_START", 0)
    assert wdes.load(tmp_path, jobs=2, cache=False).hash == alone


class Tensor:
    def detach(self):
        return self

    def cpu(self):
        return MASK[None]


class Pairs:
    def __len__(self):
        return 2

    def __getitem__(self, n):  # never raises IndexError, like many a PyTorch dataset
        return np.zeros((3, 2, 3)), MASK


@pytest.mark.parametrize(
    "masks",
    [
        np.stack([MASK] * 2),
        Pairs(),
        [Tensor()] * 2,
        [{"mask": MASK}] * 2,
        [Image.fromarray(MASK)] * 2,
    ],
)
def test_masks_in_memory(masks):
    assert wdes.from_masks(masks).counts.tolist() == [[2, 3, 1]] * 2


@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        (MASK / 255, "fractions"),
        (np.arange(300).reshape(10, 10, 3) % 2, "--channel each"),
        (np.zeros(4), "no mask"),
    ],
)
def test_what_is_no_mask_is_refused(mask, cause):
    with pytest.raises(wdes.WdesError, match=f"Mask 1: .*{cause}"):
        wdes.from_masks([MASK, mask])


def test_camvid_gives_its_known_counts(real):
    known = pd.read_csv(real / "counts/camvid11.csv", index_col="id").drop(columns="group")
    data = wdes.load(real / "masks/camvid11", ignore=11, classes=list(known.columns[:11]))
    assert data.to_frame().equals(known)
