"""The inventory of a source: what each of its files was used for, or why it was not used."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from wdes_research.data.paths import LEGENDS, MASK_SUFFIX, bare, is_photo, part_of, role_of

# The roles that a file can have.
LABEL = "label"
PHOTO = "photo"
NAMES = "class names"
ANNOTATIONS = "annotations"
LIST = "list"
PASSED_OVER = "passed over"
# The notes on an unused file that may matter.
LIKE_LABELS = "it looks like labels"
LIKE_NAMES = "it looks like class names"
UNKNOWN = "it is of no kind that this format has"
NO_DATA = re.compile(
    r"(?i)thumbs\.db|desktop\.ini|(readme|licen[cs]e|copying).*|"
    r".*\.(md|pdf|py|m|sh|ipynb|html?|cache|log|aux\.xml|[tp][fg]w|prj|ovr)"
)
NAMES_FILE = re.compile(r"(?i).*(label|class|categor|palette|colou?r).*\.(txt|csv|json|ya?ml)")
# Kinds of file that are made for labels, or for arrays.
LABELS_FILE = re.compile(r"(?i).*\.((geo)?json|jsonl|xml|shp|gpkg|kml|h5|hdf5?|pkl|roi|xcf|svg)")
FileUse = tuple[str, str]  # a role, and a note: the image's id, or why the file was passed over


@dataclass(frozen=True, eq=False, repr=False)
class Inventory:
    """The files of a source, and what its reader used each of them for."""

    root: Path
    files: Sequence[Path]
    uses: Mapping[str, FileUse]
    whole: bool  # whether the source is the folder `root`, and not a file in it

    def _name(self, path: Path | str) -> str:
        return Path(os.path.relpath(path, self.root)).as_posix()

    def _guess(self, file: Path) -> FileUse:
        """The role and the note of a file that no reader used, judged by its path."""
        folders = file.parts[len(self.root.parts) : -1]
        name = file.name
        if NO_DATA.fullmatch(name):
            return PASSED_OVER, "it holds no labels"
        if file.stem.lower() in LEGENDS or file.suffix.lower() == ".names":
            return PASSED_OVER, LIKE_NAMES
        if file.suffix.lower() in (".txt", ".lst") and (
            part_of((file.stem,)) or "ImageSets" in folders
        ):
            return LIST, "a split, which audit reads"
        role = role_of(folders)[0]
        has_mask_suffix = role != "photos" and MASK_SUFFIX.search(Path(bare(name)).stem)
        if role == "masks" or has_mask_suffix:
            return PASSED_OVER, LIKE_LABELS
        if is_photo(file):
            return PASSED_OVER, "a picture without labels"
        if NAMES_FILE.fullmatch(name):
            return PASSED_OVER, LIKE_NAMES
        return PASSED_OVER, LIKE_LABELS if LABELS_FILE.fullmatch(name) else UNKNOWN

    def unused(self) -> dict[str, Counter[str]]:
        """Count the unused files that may hold labels or class names, by note and by folder."""
        unused = {note: Counter[str]() for note in (LIKE_NAMES, LIKE_LABELS, UNKNOWN)}
        for file in self.files:
            if str(file) in self.uses:
                continue
            _, note = self._guess(file)
            if note not in unused:
                continue
            folders = file.parts[len(self.root.parts) : -1]
            if note == LIKE_NAMES or not folders:
                unused[note][self._name(file)] += 1
                continue
            _, role_folder = role_of(folders)
            depth = folders.index(role_folder) + 1 if role_folder else 1
            pattern = "/".join((*folders[:depth], f"*{file.suffix}"))
            unused[note][pattern] += 1
        return unused

    def _hidden(self) -> Iterator[str]:
        if not self.whole:
            return
        for root, folders, names in os.walk(self.root):
            hidden = [name for name in folders if name[0] == "." or name == "__MACOSX"]
            folders[:] = [name for name in folders if name not in hidden]
            yield from (self._name(Path(root, name)) + "/" for name in hidden)
            yield from (self._name(Path(root, name)) for name in names if name[0] == ".")

    def rows(self) -> list[tuple[str, str, str]]:
        """Each file's path below the source, its role and a note."""
        rows = {self._name(path): use for path, use in self.uses.items()}
        rows |= {self._name(f): self._guess(f) for f in self.files if self._name(f) not in rows}
        rows |= dict.fromkeys(self._hidden(), (PASSED_OVER, "it is hidden"))
        return [(name, *use) for name, use in sorted(rows.items())]

    def text(self) -> str:
        """A line for each file, and the number of files in each role."""
        rows = self.rows()
        lines = [
            f"{role:<12} {name}" + (f"  ({note})" if note else "") for name, role, note in rows
        ]
        totals = ", ".join(f"{role}: {n:,}" for role, n in Counter(row[1] for row in rows).items())
        return "\n".join([*lines, f"{len(rows):,} files ({totals})."])
