"""A few pixels or one odd file never change how the other masks are read."""

import shutil
import tempfile
from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import wdes_research as wdes
from tests.data.test_real_formats import EXACT, NEEDED

PALETTE = [level for n in range(256) for level in (n * 70 % 256, n * 130 % 256, n * 190 % 256)]
SCHEMES = {  # the values of the background, two classes and a rare one
    "indices": (0, 1, 2, 3),
    "indices with void": (0, 1, 255, 2),
    "palette": (0, 1, 255, 2),
    "binary": (0, 255, 255, 128),
    "greys": (0, 128, 255, 64),
    "grey as RGB": ((0, 0, 0), (255, 255, 255), (255, 255, 255), (128, 128, 128)),
    "red channel": ((0, 0, 0), (1, 0, 0), (2, 0, 0), (3, 0, 0)),
    "colours": ((0, 0, 0), (200, 0, 0), (0, 200, 90), (0, 0, 250)),
    "alpha": ((0, 0, 0, 0), (0, 0, 0, 255), (0, 0, 0, 255), (0, 0, 0, 128)),
}


def save(path, pixels, palette=None):
    image = Image.fromarray(np.asarray(pixels, np.uint8))
    if palette:
        image.putpalette(palette)
    image.save(path)


def synthetic(root, scheme, images):
    for n in range(images):
        labels = np.zeros((48, 48), int)
        labels[4 : 12 + n % 9, 4:20], labels[24:32, 8 : 16 + n % 7] = 1, 2
        save(
            root / f"{n:03}.png", np.array(SCHEMES[scheme])[labels], PALETTE * (scheme == "palette")
        )
    return root / "001.png"


def changed(path, change):
    """Rewrite a mask in its own format. `change` alters its pixels in place."""
    if path.suffix in (".tif", ".tiff"):
        tifffile.imwrite(path, change(tifffile.imread(path)))
    elif path.suffix == ".npy":
        np.save(path, change(np.load(path)))
    elif path.suffix == ".npz":
        np.savez(path, **{key: change(array) for key, array in dict(np.load(path)).items()})
    elif path.suffix in (".gz", ".nii"):
        scan = nibabel.load(path, mmap=False)
        nibabel.save(nibabel.Nifti1Image(change(np.array(scan.dataobj)), scan.affine), path)
    elif path.suffix == ".nrrd":
        voxels, header = nrrd.read(str(path))
        nrrd.write(str(path), change(voxels), header)
    else:
        with Image.open(path) as image:
            palette = image.getpalette() if image.mode == "P" else None
            pixels = np.array(image.convert("L") if image.mode == "1" else image)
        save(path, change(pixels), palette and palette + PALETTE[len(palette) :])


def smudge(seed, side):
    def change(pixels):
        rng, corner = np.random.default_rng(seed), pixels[-side:, -side:]
        channels = corner.shape[2:] if corner.shape[2:] in ((3,), (4,)) else ()
        corner[...] = rng.integers(
            0, 128 if seed % 2 else 256, corner.shape if side < 4 else channels
        )
        return pixels

    return change


def cells(data, without):
    frame = data.to_frame().drop(index=without, errors="ignore").stack()
    return frame[frame > 0].to_dict()


def assert_the_others_stay(root, odd, before, name, **options):
    try:
        after = wdes.load(root, cache=False, **options)
    except wdes.WdesError as error:
        assert odd.stem.removesuffix(".nii") in str(error)
    else:
        assert cells(after, name) == cells(before, name)


@settings(max_examples=150)
@given(
    st.sampled_from(list(SCHEMES)),
    st.sampled_from([4, 12]),
    st.integers(0, 999),
    st.sampled_from([1, 2, 3, 8]),
)
def test_a_smudge_changes_only_its_mask(scheme, images, seed, side):
    with tempfile.TemporaryDirectory() as folder:
        odd = synthetic(Path(folder), scheme, images)
        before = wdes.load(folder, cache=False)
        changed(odd, smudge(seed, side))
        assert_the_others_stay(folder, odd, before, "001")


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("other", [*SCHEMES, "JPEG"])
def test_an_odd_file_changes_no_other(tmp_path, scheme, other):
    (root := tmp_path / "d").mkdir()
    synthetic(root, scheme, 8)
    before, odd = wdes.load(root, cache=False), root / f"odd.{'jpg' if other == 'JPEG' else 'png'}"
    with Image.open(synthetic(tmp_path, scheme if other == "JPEG" else other, 2)) as image:
        (image.convert("RGB") if other == "JPEG" else image).save(odd)
    assert_the_others_stay(root, odd, before, "odd")


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_rare_class_survives_beside_specks_and_its_file_is_named(tmp_path, scheme):
    def add_rare(pixels):
        pixels[36:44, 28:36] = SCHEMES[scheme][3]
        return pixels

    odd = synthetic(tmp_path, scheme, 60)
    before = wdes.load(tmp_path, cache=False)
    changed(odd, add_rare)
    changed(tmp_path / "007.png", smudge(4, 1))
    data = wdes.load(tmp_path, cache=False)
    (rare,) = set(data.classes) - set(before.classes)
    assert data.to_frame()[rare].sum() == 64
    assert "only in 001.png (64 pixels)" in " ".join(data.notes)
    assert "001" in data.origin.odd


@pytest.mark.parametrize("case", EXACT)
@pytest.mark.parametrize(("seed", "side"), [(0, 1), (1, 3), (2, 3), (3, 8), (4, 8)])
def test_a_smudge_changes_only_its_mask_in_real_samples(real, tmp_path, case, seed, side):
    root, options = tmp_path / "d", NEEDED.get(case, {})
    shutil.copytree(real / "formats" / case, root, copy_function=shutil.copyfile)
    before = wdes.load(root, cache=False, **options)
    name, mask = next(iter(before.paths["mask"].items()))
    if isinstance(mask, Path) and mask.suffix != ".json":
        changed(mask, smudge(seed, side))
    else:  # shapes have no pixels to smudge, so it gets an odd file
        save(mask := root / "odd.png", smudge(seed, side)(np.zeros((20, 20))))
    assert_the_others_stay(root, mask, before, name, **options)


def test_void_is_guessed_whatever_else_is_ignored(tmp_path):
    synthetic(tmp_path, "indices with void", 4)
    assert wdes.load(tmp_path, ignore=0).classes == ("1",)
    assert wdes.load(tmp_path, ignore="none,0").classes == ("1", "255")


def test_a_foreground_that_may_be_void_stops_the_run(tmp_path):
    synthetic(tmp_path, "binary", 30)
    for n in range(4):
        save(tmp_path / f"other{n}.png", np.repeat([0, 2, 255], 300).reshape(30, 30))
    with pytest.raises(wdes.WdesError, match="--ignore none"):
        wdes.load(tmp_path)
    assert "255" in wdes.load(tmp_path, ignore="none").classes


def test_instance_ids_stop_the_run_until_they_are_explained(tmp_path):
    for n in range(8):
        save(tmp_path / f"{n}.png", np.arange(3 + n).repeat(20)[:, None].repeat(8, axis=1))
    with pytest.raises(wdes.WdesError, match="instance ids"):
        wdes.load(tmp_path)
    assert wdes.load(tmp_path, remap="1-=object").classes == ("0", "object")
    assert len(wdes.load(tmp_path, classes="none").classes) == 10
