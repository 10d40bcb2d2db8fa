"""A folder of predictions: which file is each image's, and whether its model held the image out."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from wdes_research.data.dataset import Dataset, find_rows
from wdes_research.data.options import ReadOptions
from wdes_research.data.paths import LEGENDS, RASTER
from wdes_research.data.pixels.documents import read_json
from wdes_research.data.pixels.pairs import LEAST_CONFIDENCE
from wdes_research.data.readers.source import Source
from wdes_research.data.splits.rounds import Partition, Round
from wdes_research.errors import listing

# What people and trainers add to an image's name. MONAI adds "trans", and Auto3DSeg "ensemble".
SUFFIX = re.compile(
    r"(?i)[_.-](pred(iction|icted)?|output|trans|ensemble|masks?|labels?|seg(mentation)?)$"
)
PREFIX = re.compile(r"(?i)^(pred(iction)?|masks?|labels?|seg(mentation)?)[_.-]")
# A mask's own name may end otherwise than its image's, and a prediction may be named like it.
MASK_ENDING = re.compile(r"[_.-](?:gt|GT|anno?t?|annotation|[LP]|manual\d)$")
FOLD_FOLDER = re.compile(r"(?i)fold[_ -]?(.+)")
ALL = "all"  # nnU-Net's fold that trains on every case
JPEG = (".jpg", ".jpeg")
MOST_NAMED = 20
# Files that hold predictions, and are not scored: what they are, and what to do.
OTHER_FORMS = {
    "predictions.json": "lists objects in COCO's form. With Ultralytics, predict with "
    "save_txt=True. Otherwise draw the objects into a mask for each image",
    "00000000_pred.png": "is numbered by MMSegmentation's inferencer, which drops the images' "
    "names. Save the masks with tools/test.py --out, which keeps them",
}


def fault(what: str, cases: list[str], remedy: str) -> list[str]:
    """One line of the error that lists all that is wrong; none if there is no case."""
    return [f"{what} ({len(cases):,}): {listing(cases, MOST_NAMED)}. {remedy}."] if cases else []


@dataclass
class Files:
    """The rounds that a folder predicts, and the file of each of their held-out images."""

    rounds: list[Round]
    by_row: dict[int, Path]
    are_polygons: bool
    faults: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class _Candidate(NamedTuple):
    file: Path
    row: int
    fold: str | None  # what the folder that it lies in calls its fold


def _rows(source: Source, data: Dataset, files: list[Path]) -> list[int]:
    """The image that each file is named after; negative where there is none."""
    names = ["/".join(source.steps(file)) for file in files]
    rows = find_rows(data, names)

    def without_suffix(name: str) -> str:
        return SUFFIX.sub("", name)

    def without_prefix(name: str) -> str:
        folder, slash, last = name.rpartition("/")
        return folder + slash + PREFIX.sub("", last)

    def without_ending(name: str) -> str:
        return MASK_ENDING.sub("", name)

    def as_its_folder(name: str) -> str:
        """MONAI saves the image `a` as `a/a_POSTFIX`."""
        folder, _, last = name.rpartition("/")
        return folder if last.startswith(folder.rpartition("/")[2] + "_") else name

    def without_channel(name: str) -> str:
        """A trainer that is given nnU-Net's `a_0000` names its prediction after that."""
        return without_suffix(name).removesuffix("_0000")

    for shorten in (without_suffix, without_prefix, without_ending, as_its_folder, without_channel):
        waiting = [position for position, row in enumerate(rows) if row < 0]
        found = find_rows(data, [shorten(names[position]) for position in waiting])
        for position, row in zip(waiting, found, strict=True):
            rows[position] = row
    return rows


def _fold_name(source: Source, file: Path, image: str, known: set[str]) -> str | None:
    """The fold that a file's folders name, as `fold_2/validation` or `2` do."""
    *folders, last = source.steps(file)
    if folders and last.startswith(folders[-1] + "_") and image.endswith(folders[-1]):
        # MONAI makes a folder for each image.
        folders.pop()
    for step in reversed(image.split("/")[:-1]):  # the folders of the image's id name no fold
        if folders and folders[-1] == step:
            folders.pop()
    # The given folder may itself be a fold's, or that fold's "validation".
    given = source.folder.resolve().parts
    above = given[-2:] if given[-1] == "validation" else given[-1:]
    matches = (FOLD_FOLDER.fullmatch(step) for step in reversed([*above, *folders]))
    names = [match[1] for match in matches if match]
    if folders and folders[0].isdecimal() and len(folders[0]) < 3:
        number = int(folders[0])
        if number <= len(known) or str(number) in known:  # or else it may count epochs
            names.append(folders[0])
    for name in names:
        if name.isdecimal():
            return str(int(name))
        if name in known or name == ALL:
            return name
    return None


def _folds_by_name(partition: Partition, candidates: list[_Candidate]) -> dict[str, int]:
    """The fold that each folder stands for.

    Folders may bear the folds' names. But nnU-Net and MONAI count the folds from 0, whatever we
    call them, and people often count from 1.
    """
    folds = partition.parts.folds
    named = {candidate.fold for candidate in candidates}
    readings = [
        {str(partition.parts.names[fold]): fold for fold in folds},
        {str(place): fold for place, fold in enumerate(folds)},
    ]
    if "0" not in named and str(len(folds)) in named:
        readings.append({str(place): fold for place, fold in enumerate(folds, 1)})

    def matches(reading: dict[str, int]) -> int:
        return sum(
            reading.get(str(candidate.fold)) == partition.folds[candidate.row]
            for candidate in candidates
        )

    return max(readings, key=matches)


def _is_predicted_by_nnunet(folder: Path, data: Dataset) -> bool:
    """Whether nnUNetv2_predict wrote a folder, with a model that was trained on this dataset."""
    layout = data.origin.layout
    if layout is None or layout.description is None or layout.format != "nnunet":
        return False
    plans = folder / "plans.json"
    if not plans.is_file() or not (folder / "predict_from_raw_data_args.json").is_file():
        return False
    content = read_json(plans, ReadOptions())
    return content.get("dataset_name") == layout.description.resolve().parent.name


def _held_out(
    source: Source, data: Dataset, partition: Partition, candidates: list[_Candidate], found: Files
) -> list[_Candidate]:
    """The candidates that no model is known to have trained on."""
    folds = _folds_by_name(partition, candidates)
    in_folds = [
        candidate
        for candidate in candidates
        if partition.folds[candidate.row] in partition.parts.folds
    ]
    misplaced = {
        candidate
        for candidate in in_folds
        if candidate.fold in folds and folds[candidate.fold] != partition.folds[candidate.row]
    }

    # No single model holds out the images of two folds.
    by_model = defaultdict(list)
    by_folder = defaultdict(list)
    for candidate in in_folds:
        if candidate.fold is None:
            by_folder[candidate.file.parent].append(candidate)
        elif candidate.fold not in folds and candidate.fold != ALL:
            by_model[candidate.fold].append(candidate)

    def spans_folds(members: list[_Candidate]) -> bool:
        return len({partition.folds[member.row] for member in members}) > 1

    for members in by_model.values():
        if spans_folds(members):
            misplaced.update(members)
    found.faults += fault(
        "In a fold's folder, though that fold trains on it",
        sorted(source.relative(candidate.file) for candidate in misplaced),
        "Predict each fold's held-out images, with the model of this split",
    )

    trained = {
        candidate
        for candidate in candidates
        if candidate.fold == ALL and ALL not in folds
        if candidate.file.parent.resolve().name == "validation"
        or partition.parts.roles[partition.folds[candidate.row]] != "test"
    }
    for folder, members in by_folder.items():
        if spans_folds(members) and _is_predicted_by_nnunet(folder, data):
            trained.update(members)
    kept = [
        candidate
        for candidate in candidates
        if candidate not in trained and candidate not in misplaced
    ]
    replaced = {candidate.row for candidate in kept}
    held = {row for contrast in partition.contrasts() for row in contrast.held.tolist()}
    found.faults += fault(
        "Predicted by a model that trained on it, as nnU-Net's fold_all and its ensemble of the "
        "folds have",
        sorted(
            source.relative(candidate.file)
            for candidate in trained
            if candidate.row in held - replaced
        ),
        "Train each fold, and give the folder that holds fold_0/validation and the others",
    )
    if trained:
        found.notes.append(
            f"{len(trained):,} predictions are passed over, since their model trained on them."
        )
    # Our export repeats the folds up to nnU-Net's five. Those copies give way to the folds' own.
    return [
        candidate if candidate.fold in folds else candidate._replace(fold=None)
        for candidate in kept
    ]


def _rank(candidate: _Candidate) -> tuple[bool, ...]:
    """Of an image's several files the lowest is scored. The rest are trainers' by-products."""
    suffix = candidate.file.suffix.lower()
    return (
        suffix in JPEG or candidate.file.parent.name == "vis",  # the mask drawn over the photo
        suffix == ".npz",  # nnU-Net's probabilities
        candidate.fold is None,  # its copies outside the folds
        candidate.file.parent.name == "postprocessed",
    )


def _scored_rounds(partition: Partition, rows: set[int], notes: list[str]) -> list[Round]:
    """All folds; or else each named part that has any prediction."""
    parts = {int(partition.folds[row]) for row in rows}
    contrasts = partition.contrasts()
    rounds = partition.rounds()
    if not parts.intersection(partition.parts.folds):
        rounds = [contrast for contrast in contrasts if contrast.part in parts] or rounds
    scored = {each.part for each in rounds}
    left = [partition.parts.names[each.part] for each in contrasts if each.part not in scored]
    if left:
        notes.append(
            f"Not scored: {listing(left)}. To score that, give a folder with its predictions alone."
        )
    return rounds


def _check_polygons(source: Source, found: Files, strays: list[Path]) -> None:
    """Make up for the files that Ultralytics leaves out, and refuse what would then be misread."""
    homes = {file.parent for file in found.by_row.values()}
    found.faults += fault(
        "Named after no image",
        [source.relative(file) for file in strays if file.parent in homes],
        "Name each file after its image, as Ultralytics' predict does",
    )

    def lacks_confidences(file: Path) -> bool:
        return len(file.read_bytes().partition(b"\n")[0].split()) % 2 == 1

    def is_of_validation(home: Path) -> bool:
        run = home.resolve().parent
        is_named_so = run.parent.name == "segment" and run.name.startswith("val")
        return is_named_so or any(run.glob("val_batch*"))

    validations = set(filter(is_of_validation, homes))
    files = found.by_row.values()
    found.faults += fault(
        "Written by Ultralytics' val, which keeps even the faintest guesses",
        [
            source.relative(file)
            for file in files
            if file.parent in validations and lacks_confidences(file)
        ],
        "Run it with save_conf=True, or use predict",
    )
    empty = 0
    for each in found.rounds:
        rows = each.held.tolist()
        lacking = [row for row in rows if row not in found.by_row]
        if len(lacking) < len(rows):  # a part without any file was not predicted
            found.by_row.update(dict.fromkeys(lacking, source.folder / ".nothing found.txt"))
            empty += len(lacking)
    found.notes.append(
        "The predictions are Ultralytics' polygons, less any with a confidence below "
        f"{LEAST_CONFIDENCE}."
    )
    if empty:
        found.notes.append(f"Images without a file, in which it found nothing: {empty:,}.")


def _advice_on_missing(source: Source, has_any: bool) -> str:
    """What to do about images without a prediction, given what the folder holds instead."""
    for file in source.files:
        if file.name in OTHER_FORMS:
            return f"{source.relative(file)} {OTHER_FORMS[file.name]}"
    if has_any:
        return "Predict every held-out image, and name each file after its image"
    masks = [source.relative(file) for file in source.files if RASTER.search(file.name)]
    if masks:
        return f"Name each file after its image, which {listing(masks, 2)} is not"
    kinds = Counter(file.suffix or file.name for file in source.files)
    if kinds:
        return (
            f"The folder holds no mask, but {listing(kind for kind, _ in kinds.most_common())} "
            "files. Save each image's labels as PNG, TIFF, NIfTI, NRRD, MetaImage or NumPy"
        )
    return "The folder is empty"


def find_files(source: Source, data: Dataset, partition: Partition) -> Files:
    """Pair each held-out image with its prediction."""
    texts = [file for file in source.ending(".txt") if file.stem.lower() not in LEGENDS]
    files = [*(file for file in source.files if RASTER.search(file.name)), *texts]
    rows = dict(zip(files, _rows(source, data, files), strict=True))
    named = [file for file in files if rows[file] >= 0]
    # Beside its polygons, Ultralytics saves them drawn over the photos as JPEGs.
    suffixes = {file.suffix.lower() for file in named}
    are_polygons = suffixes - set(JPEG) == {".txt"}
    named = [file for file in named if (file.suffix.lower() == ".txt") == are_polygons]

    names = {str(partition.parts.names[fold]) for fold in partition.parts.folds}
    candidates = [
        _Candidate(file, rows[file], _fold_name(source, file, data.ids[rows[file]], names))
        for file in named
    ]
    found = Files([], {}, are_polygons)
    by_row = defaultdict(list)
    for candidate in _held_out(source, data, partition, candidates, found):
        by_row[candidate.row].append(candidate)
    found.rounds = _scored_rounds(partition, set(by_row), found.notes)
    held = [row for each in found.rounds for row in each.held.tolist()]

    twice = []
    for row in held:
        if row not in by_row:
            continue
        lowest = min(map(_rank, by_row[row]))
        best = [candidate.file for candidate in by_row[row] if _rank(candidate) == lowest]
        found.by_row[row] = best[0]
        if len(best) > 1:
            twice.append(" and ".join(map(source.relative, best[:2])))
    found.faults += fault("Several predictions of one image", twice, "Give the folder of one model")
    if are_polygons:
        _check_polygons(source, found, [file for file in texts if rows[file] < 0])

    refused = {candidate.row for candidate in candidates}
    lacking = [data.ids[row] for row in held if row not in found.by_row and row not in refused]
    found.faults += fault("No prediction", lacking, _advice_on_missing(source, bool(candidates)))
    found.by_row = {row: found.by_row[row] for row in held if row in found.by_row}
    return found
