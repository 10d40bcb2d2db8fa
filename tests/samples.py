"""Small synthetic datasets in other tools' layouts. Image n has an object 2 + n pixels wide."""

import json

import nibabel
import numpy as np

from tests.plain import write_mask

IMAGES = 12


def mask(n, label=1):
    pixels = np.zeros((20, 20), np.uint8)
    pixels[4:8, 2 : 4 + n] = label
    return pixels


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def put(path, pixels):
    if path.name.endswith(".nii.gz"):
        path.parent.mkdir(parents=True, exist_ok=True)
        nibabel.save(nibabel.Nifti1Image(pixels.reshape(20, 4, 5), np.eye(4)), path)
    else:
        write_mask(path, pixels)


def lay_out(root, label, *others):
    """Masks at the pattern `label`, and flat photos or other files at the other patterns."""
    for n in range(IMAGES):
        names = {
            "n": f"{n:02}",
            "part": "train" if n < 8 else "val",
            "city": "ulm" if n % 2 else "bonn",
        }
        put(root / label.format(**names), mask(n))
        for other in others:
            put(root / other.format(**names), np.full((20, 20), 90, np.uint8))
    return root


def yolo(root):
    for n in range(IMAGES):
        part, right = "train" if n < 8 else "valid", (3.5 + n) / 20
        write_mask(root / f"{part}/images/{n:02}.jpg", np.full((20, 20, 3), 90, np.uint8))
        write(
            root / f"{part}/labels/{n:02}.txt", f"1 .125 .225 {right} .225 {right} .375 .125 .375\n"
        )
    write(
        root / "data.yaml",
        "path: /gone\ntrain: ../train/images\nval: ../valid/images\nnames: [no, cell]",
    )
    return root


def coco_content(numbers=range(IMAGES)):
    return {
        "info": {"year": 2000},
        "licenses": [{"id": 1}],
        "images": [
            {"id": 5 * k, "file_name": f"{n:02}.jpg", "width": 20, "height": 20}
            for k, n in enumerate(numbers)
        ],
        "annotations": [
            {
                "id": 7 * k,
                "image_id": 5 * k,
                "category_id": 3,
                "segmentation": [[2, 4, 4 + n, 4, 4 + n, 8, 2, 8]],
            }
            for k, n in enumerate(numbers)
        ],
        "categories": [{"id": 3, "name": "cell"}, {"id": 9, "name": "dust"}],
    }


def coco(root):
    write(root / "annotations.json", coco_content())
    return root


def roboflow_coco(root):
    write(root / "train/_annotations.coco.json", coco_content(range(8)))
    write(root / "valid/_annotations.coco.json", coco_content(range(8, IMAGES)))
    return root


def nnunet(root):
    write(root / "dataset.json", {"labels": {"background": 0, "cell": 1}})
    return lay_out(
        root, "labelsTr/{n}.nii.gz", "imagesTr/{n}_0000.nii.gz", "imagesTr/{n}_0001.nii.gz"
    )


def per_class(root):
    lay_out(root, "{n}/segmentations/dust.nii.gz")
    return lay_out(root, "{n}/segmentations/cell.nii.gz", "{n}/ct.nii.gz")


def cityscapes(root):
    stem = "{part}/{city}/{city}_{n}"
    others = [f"gtFine/{stem}_gtFine_{kind}.png" for kind in ("color", "instanceIds")]
    write(root / "gtFine/train/ulm/ulm_01_gtFine_polygons.json", {"objects": []})
    return lay_out(
        root, f"gtFine/{stem}_gtFine_labelIds.png", *others, f"leftImg8bit/{stem}_leftImg8bit.png"
    )


def voc(root):
    return lay_out(
        root,
        "VOC2012/SegmentationClass/{n}.png",
        "VOC2012/JPEGImages/{n}.jpg",
        "VOC2012/SegmentationObject/{n}.png",
    )


def roboflow(root):
    write(root / "train/_classes.csv", "Pixel Value, Class\n0, background\n1, cell")
    return lay_out(root, "{part}/{n}_mask.png", "{part}/{n}.jpg")


def ade20k(root):
    write(root / "objectInfo150.txt", "Idx\tRatio\tName\n1\t0.2\tcell, corpuscle\n2\t0.1\tdust\n")
    return lay_out(root, "annotations/{part}/{n}.png", "images/{part}/{n}.jpg")


def labelme(root):
    for n in range(IMAGES):
        shape = {"label": "cell", "points": [[3 + n, 7], [2, 4]], "shape_type": "rectangle"}
        write(root / f"{n:02}.json", {"shapes": [shape], "imagePath": f"{n:02}.jpg"})
        write_mask(root / f"{n:02}.jpg", np.full((20, 20), 90, np.uint8))
    return root


def confusions(data):
    """A synthetic model's matrix for each image: the smaller a region, the more of it is missed."""
    counts, classes = data.counts, len(data.classes)
    right = counts * counts // (counts + counts.sum(axis=1, keepdims=True) // 5)
    wrong = (counts - right)[:, :, None] * np.roll(np.eye(classes, dtype=int), 1, axis=1)
    return wrong + right[:, :, None] * np.eye(classes, dtype=int)
