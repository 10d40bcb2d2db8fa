"""Which of a source's annotation files are read, and the refusal of those that cannot be."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

from wdes_research.data.paths import LEGENDS, RASTER, matches, part_of
from wdes_research.data.readers.source import Source
from wdes_research.errors import WdesError, listing

WORD_END = re.compile(r"([_.-])")


def chosen_documents(source: Source) -> Source | None:
    """If `--masks` picks annotation files, the source without the others of their kind."""
    pattern = source.options.masks
    if not pattern:
        return None
    picked = {file for file in source.files if matches(file, source.folder, pattern)}
    if not picked or any(RASTER.search(file.name) for file in picked):
        return None
    suffixes = {file.suffix.lower() for file in picked}
    others = {
        file for file in source.ending(*suffixes) if file.stem.lower() not in LEGENDS
    } - picked
    source.pass_over(others, "--masks chooses other files")
    return source.with_files(source.path, [file for file in source.files if file not in others])


def _competing_files(files: Iterable[Path]) -> list[Path]:
    """The annotation files of a folder that has several, unless each is named for its own part."""
    by_folder = defaultdict(list)
    for file in files:
        by_folder[file.parent].append(file)
    for siblings in by_folder.values():
        parts = {part_of(WORD_END.split(file.stem)) for file in siblings} - {""}
        if len(siblings) > max(1, len(parts)):
            return siblings
    return []


def refuse_competing_files(source: Source, files: Sequence[Path]) -> None:
    """Refuse several annotation files in one folder, unless --masks chooses or joins them.

    They may be drafts of one another, or belong to different tasks.
    """
    if source.options.masks is not None:
        return
    competing = _competing_files(files)
    if not competing:
        return
    first = min(competing, key=lambda file: ("instances" not in file.name, len(file.name)))
    pattern = "".join("*" if part_of((word,)) else word for word in WORD_END.split(first.name))
    if _competing_files(file for file in files if matches(file, source.folder, pattern)):
        pattern = source.relative(first)
    raise WdesError(
        f"{source.name} has several annotation files in one folder: "
        f"{listing(map(source.relative, competing))}. Choose with --masks "
        f"'{pattern.replace('[', '[[]')}', or join them with --masks '*{first.suffix}'."
    )


def _is_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM" or path.suffix.lower() == ".dcm"


def refuse_dicom(source: Source, files: Iterable[Path]) -> None:
    """Raise an error that explains DICOM if the files are DICOM, which often has no suffix."""
    if dicom := next(filter(_is_dicom, islice(files, 50)), None):
        raise WdesError(
            f"{source.name} holds DICOM files, such as {source.relative(dicom)}, which are not "
            "read. Convert the labels to NIfTI: a series with dcm2niix, a DICOM SEG with dcmqi's "
            "segimage2itkimage, or an RTSTRUCT with plastimatch convert."
        )
