"""Samples from real datasets and tools, against counts that were made with their own libraries."""

import shutil

import pandas as pd
import pytest

import wdes_research as wdes

EXACT = [
    *("ade20k", "binary_0_255", "binary_antialiased", "binary_jpeg", "bmp_colour", "camvid_index"),
    *("coco_from_labelme", "coco_instances", "coco_panoptic", "coco_rle", "coco_stuff_rle"),
    *("cvat_xml", "cvat_xml_masks", "geotiff_landcover", "gif_masks", "gif_palette", "labelme"),
    *("nifti_decathlon", "nifti_nnunet", "npy", "npz", "nrrd_slicer", "one_bit", "red_channel"),
    *("rgb_png", "rgba", "rgba_bitmask", "rle_csv", "roboflow_png_mask", "tiff_16bit"),
    *("tiff_multipage", "voc_palette"),
]
NEEDED = {"rgba_bitmask": {"channel": "r"}, "rle_csv": {"image_size": "768x768"}}
VOID = {"ade20k": "0", "camvid_index": "30", "geotiff_landcover": "255", "voc_palette": "255"}
VOID |= {"npy": "-1", "npz": "-1", "labelme": "__ignore__"}
RENAMED = {"rgba": {"#000000": "0", "#ffffff": "255"}, "rle_csv": {"0": "background"}}


@pytest.mark.parametrize("case", [*EXACT, "yolo_seg", "yolo_seg_roboflow"])
def test_each_case_gives_its_expected_counts(real, case):
    source = real / "formats" / case
    if case in NEEDED:  # the files do not say enough, so the option must be asked for
        with pytest.raises(wdes.WdesError, match="--" + next(iter(NEEDED[case])).replace("_", "-")):
            wdes.load(source)
    painted = case.startswith(("coco", "yolo"))  # the expected counts were painted in file order
    data = wdes.load(source, **NEEDED.get(case, {}), overlap="later" if painted else None)
    names = {str(label): name for label, name in data.origin.layout.names.items()}
    names |= {VOID.get(case): "void", **RENAMED.get(case, {})}
    expected = pd.read_csv(real / f"formats/expected/{case}.csv", dtype={"id": str, "class": str})
    expected = {(i, names.get(c, c)): n for i, c, n in expected.itertuples(index=False)}
    cells = data.to_frame().stack()
    found = {(i.rpartition("/")[2], c): n for (i, c), n in cells[cells > 0].items()}
    # Pillow's outlines differ by a pixel between its versions, and from OpenCV's by more.
    slack = {"abs": int(case == "labelme"), "rel": 0 if case in EXACT else 0.04}
    assert found == pytest.approx(expected, **slack)


def test_colour_masks_with_their_table_give_the_known_rows(real):
    known = pd.read_csv(real / "counts/camvid32_val.csv", index_col="id")
    found = wdes.load(real / "masks/camvid32_rgb").to_frame().rename(lambda i: i.removesuffix("_L"))
    assert len(found) == 60
    assert found.equals(known.loc[found.index])


def test_real_photos_are_refused(real, tmp_path):
    for photo in sorted(real.glob("images/camvid11/*"))[::20]:
        shutil.copyfile(photo, tmp_path / photo.name)
    with pytest.raises(wdes.WdesError, match="look like photos"):
        wdes.load(tmp_path)


@pytest.mark.parametrize("case", ["coco_instances", "coco_from_labelme", "yolo_seg"])
def test_unions_are_those_of_the_formats_own_libraries(real, case):
    cells = wdes.load(real / "formats" / case, overlap="union").to_frame().stack()
    found = {(i.rpartition("/")[2], c): n for (i, c), n in cells[cells > 0].items()}
    expected = pd.read_csv(real / f"formats/expected/{case}_union.csv", dtype={"id": str})
    expected = {(i, c): n for i, c, n in expected.itertuples(index=False)}
    assert found == pytest.approx(expected, rel=0.04 * (case == "yolo_seg"))
