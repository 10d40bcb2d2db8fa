"""The path that a user gave, and the steps that all readers share."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

from wdes_research._utils.inputs import note_read, read_so_far
from wdes_research._utils.registry import Registry
from wdes_research.data.archives import Unpacked
from wdes_research.data.dataset import Dataset
from wdes_research.data.inventory import (
    ANNOTATIONS,
    LABEL,
    LIKE_LABELS,
    LIKE_NAMES,
    NAMES,
    PASSED_OVER,
    PHOTO,
    UNKNOWN,
    FileUse,
    Inventory,
)
from wdes_research.data.labels.assembly import assemble
from wdes_research.data.labels.legend import Legend, read_legend
from wdes_research.data.layout import Item, Layout
from wdes_research.data.options import ReadOptions
from wdes_research.data.paths import LEGENDS, RASTER, bare, is_photo, list_files, role_of
from wdes_research.data.pixels.counter import count_all
from wdes_research.data.pixels.jobs import Job, mask_job, read_mask
from wdes_research.data.pixels.matlab import holds_no_matrix
from wdes_research.data.pixels.reading import Reading
from wdes_research.data.text import decode
from wdes_research.errors import WdesError, listing, warn

# A built-in reader has three traits. `detect(source)` says whether it can read a source.
# `rank(source)` chooses among the readers that can: the lowest wins, and a tie is an error.
# `takes` lists the options of FORMAT_OPTIONS that it accepts.
READERS = Registry("format", "source")
# Options that only some formats have. Other formats refuse them, so that none is silently ignored.
FORMAT_OPTIONS = ("classes", "image_size", "layout", "masks", "overlap", "train_ids")
# The ranks of readers.
SPECIFIC = 1
LABELLED = 2
BOXED = 2.5  # boxes give way to masks or polygons in the same source
FALLBACK = 3
# Many datasets keep extra files of these kinds. They count as masks only if no other files do.
AUXILIARY_SUFFIXES = (".mat", ".mha", ".mhd")
SNIFFED_BYTES = 1 << 16  # the bytes that are read from each end of a file to detect its format
UNLABELLED = "If they were never labelled, move them out of the dataset"


def sniff(path: Path) -> str:
    """The two ends of a file, as text."""
    try:
        with path.open("rb") as file:
            head = file.read(SNIFFED_BYTES)
            file.seek(max(len(head), path.stat().st_size - SNIFFED_BYTES))
            return decode(head + file.read())[0]
    except OSError as error:
        raise WdesError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error


@dataclass(frozen=True)
class Source:
    """A file or folder, with the options for reading it."""

    path: Path
    options: ReadOptions
    archive: Unpacked | None = None
    uses: dict[str, FileUse] = field(default_factory=dict)  # by path, as the reader decides them

    @property
    def name(self) -> str:
        """What messages call it."""
        return str(self.archive.archive if self.archive else self.path)

    @cached_property
    def folder(self) -> Path:
        """The folder itself, or the file's."""
        return self.path if self.path.is_dir() else self.path.parent

    @cached_property
    def files(self) -> list[Path]:
        """The file itself, or every visible one below the folder."""
        return list_files(self.path) if self.path.is_dir() else [self.path]

    @cached_property
    def rasters(self) -> list[Path]:
        """The files that may be masks or photos."""
        pictures = [file for file in self.files if RASTER.search(file.name)]
        auxiliary = {file for file in pictures if file.name[-4:].lower() in AUXILIARY_SUFFIXES}
        if not auxiliary or self.path.is_file() or self.options.masks or self.options.layout:
            return pictures
        roles = {file: role_of(self.steps(file)[:-1])[0] for file in pictures}
        usual = [file for file in pictures if file not in auxiliary]
        usual_in_label_folder = any(roles[file] == "masks" for file in usual)
        auxiliary_in_label_folder = any(roles[file] == "masks" for file in auxiliary)
        usual_may_be_masks = any(file.suffix.lower() not in (".jpg", ".jpeg") for file in usual)
        if usual_in_label_folder or (usual_may_be_masks and not auxiliary_in_label_folder):
            return [
                file
                for file in pictures
                if file not in auxiliary or (roles[file] == "photos" and file.suffix != ".mat")
            ]
        return self._without_matlab_lists(pictures, auxiliary)

    def _without_matlab_lists(self, pictures: list[Path], auxiliary: set[Path]) -> list[Path]:
        """The pictures without the MATLAB files that hold class names or other lists."""
        matlab_files = [file for file in pictures if file.suffix.lower() == ".mat"]
        legends = {file for file in matlab_files if file.stem.lower() in LEGENDS}
        # Opening every file is slow, so a folder is searched only if its first has no matrix.
        first_files = {file.parent: file for file in reversed(matlab_files)}
        folders = {folder for folder, file in first_files.items() if holds_no_matrix(file)}
        lists = [
            file for file in auxiliary - legends if file.parent in folders and holds_no_matrix(file)
        ]
        self.pass_over(lists, "it holds no matrix")
        left_out = legends.union(lists)
        return [file for file in pictures if file not in left_out]

    @cached_property
    def by_folder(self) -> dict[Path, list[Path]]:
        """The rasters of each folder that has some."""
        groups = groupby(self.rasters, lambda file: file.parts[:-1])
        return {Path(*steps): list(files) for steps, files in groups}

    @cached_property
    def _others(self) -> list[Path]:
        if len(self.rasters) == len(self.files):
            return []
        rasters = set(self.rasters)
        return [file for file in self.files if file not in rasters]

    @cached_property
    def other_photos(self) -> list[Path]:
        """Photos of kinds that masks never have, such as AVIF."""
        others = (file for file in self._others if is_photo(file) and not RASTER.search(file.name))
        return [file for file in others if role_of(self.steps(file)[:-1])[0] != "masks"]

    def read_as(self, format: str) -> "Source":
        """A copy with the format set. It shares the cached lists of files."""
        copy = replace(self, options=replace(self.options, format=format))
        vars(copy).update({name: value for name, value in vars(self).items() if name != "options"})
        return copy

    def with_files(self, folder: Path, files: list[Path]) -> "Source":
        """A source of only these files, which saves listing a folder that may be very large."""
        source = replace(self, path=folder)
        vars(source).update(files=files)
        return source

    def relative(self, file: Path) -> str:
        """A file's path below the source. A table of pairs may name one that lies elsewhere."""
        if file.is_absolute() and not file.is_relative_to(self.folder):
            return file.as_posix()
        return "/".join(file.parts[len(self.folder.parts) :])

    def pass_over(self, files: Iterable[Path], why: str) -> None:
        """Record why these files are not used."""
        self.uses.update(dict.fromkeys(map(str, files), (PASSED_OVER, why)))

    def ending(self, *suffixes: str) -> list[Path]:
        """The files with one of these suffixes, none of them a raster's."""
        return [file for file in self._others if file.suffix.lower() in suffixes]

    def documents(self, suffix: str, is_of_format: Callable[[Path], bool]) -> list[Path]:
        """The source itself if it is a file, or else its annotation files of one format."""
        if self.path.is_file():
            return [self.path]
        return [file for file in self.ending(suffix) if is_of_format(file)]

    def samples(self, suffix: str) -> Iterable[Path]:
        """A few such files of each folder: enough to detect a format."""
        seen: Counter[Path] = Counter()
        for file in self.ending(suffix):
            seen[file.parent] += 1
            if seen[file.parent] <= 8:
                yield file

    def steps(self, file: Path) -> tuple[str, ...]:
        """A file's path below the source, without its suffix."""
        name = bare(file.name)
        return (*file.parts[len(self.folder.parts) : -1], file.stem if name == file.name else name)

    def legend(self, notes: list[str], format_names: Legend | None = None) -> Legend:
        """The class names: from --classes, else the format's own, else from a class file."""
        if self.options.classes is not None:
            return read_legend(self.options.classes)
        if format_names is not None:
            return format_names
        kinds = ".txt", ".csv", ".json", ".mat"
        candidates = [file for file in self.ending(*kinds) if file.stem.lower() in LEGENDS]
        candidates = candidates or self.ending(".names")
        candidates = [
            file for file in candidates if file.suffix != ".mat" or file.stem == "label_list"
        ]
        # The files nearest the top decide. Deeper ones only must not contradict them.
        least_depth = min((len(file.parts) for file in candidates), default=0)
        files = [file for file in candidates if len(file.parts) == least_depth]
        try:
            legends = {file: read_legend(file) for file in files}
        except WdesError as error:
            raise WdesError(f"{error} Or pass --classes none to leave it out.") from error
        first = next(iter(legends.values()), Legend())
        differing = [file for file, other in legends.items() if other != first]
        for file in set(candidates) - legends.keys():
            with suppress(WdesError):  # deeper down, such a name may hold something else
                legends[file] = read_legend(file)
                if first.contradicts(legends[file]):
                    differing.append(file)
        if differing:
            raise WdesError(
                f"{listing([files[0], *sorted(differing)])} name the classes differently. Pick one "
                f"with --classes {files[0]}."
            )
        self.uses.update(dict.fromkeys(map(str, legends), (NAMES, "")))
        if files:
            notes.append(f"class names from {files[0].name}")
        return first

    def count(self, jobs: list[Job]) -> list[Reading]:
        """Run the jobs."""
        note_read(path for job in jobs for path in job.arguments if isinstance(path, Path))
        note_read(job.path for job in jobs if job.path and job.function is not read_mask)
        readings = count_all(jobs, self.options)
        for job, reading in zip(jobs, readings, strict=True):
            reading.job = job
        return readings

    def count_masks(self, files: Iterable[Path]) -> list[Reading]:
        """Count mask files, each by itself."""
        return self.count(list(map(mask_job, files)))

    def dataset(
        self,
        notes: list[str],
        readings: list[Reading],
        ids: Sequence[str],
        items: Sequence[Item],
        legend: Legend,
        void: Iterable[int] = (),
        **about: Any,
    ) -> Dataset:
        """The dataset of these readings. The first note says what was detected.

        `about` holds further fields of its layout.
        """
        files = [
            self.relative(item.labels[0]) if item.labels else name
            for name, item in zip(ids, items, strict=True)
        ]
        data = assemble(readings, ids, self.name, self.options, legend, void, files)
        items = [
            item._replace(extent=tuple(reading.extent)) if reading.extent else item
            for item, reading in zip(items, readings, strict=True)
        ]
        kind = str(self.options.format)
        layout = Layout(kind, self.path, tuple(items), legend.names, archive=self.archive, **about)
        inventory = self._inventory(ids, items, notes)
        origin = replace(data.origin, layout=layout, inventory=inventory)
        return replace(data, notes=(*notes, *data.notes), origin=origin)

    def _inventory(self, ids: Sequence[str], items: Sequence[Item], notes: list[str]) -> Inventory:
        """Record what each file was used for, and report unused ones that look like labels."""
        uses = self.uses
        read = read_so_far()
        for name, item in zip(ids, items, strict=True):
            uses.update({str(path): (PHOTO, name) for path in item.images})
            uses.update({str(path): (LABEL, name) for path in item.labels})
        note_read(uses)
        rest = [file for file in self.files if str(file) not in uses]
        for file in rest:
            if str(file.absolute()) in read:
                named = file.stem.lower() in LEGENDS or file.suffix.lower() in (".yaml", ".yml")
                named = named or file.name == "dataset.json" or file == self.options.classes
                uses[str(file)] = NAMES if named else ANNOTATIONS, ""
        note_read(file for file in rest if RASTER.search(file.name))
        inventory = Inventory(self.folder, rest, uses, self.path.is_dir())
        unused = {
            why: [f"{name} ({n:,})" if "*" in name else name for name, n in kinds.items()]
            for why, kinds in inventory.unused().items()
        }
        suspicious = unused[LIKE_NAMES] + unused[LIKE_LABELS]
        if all_unused := suspicious + unused[UNKNOWN]:
            notes.append(f"not used: {listing(all_unused)}")
        chosen = self.options.masks or self.options.layout or self.options.classes is not None
        if suspicious and not chosen and self.options.format not in ("voc", "cityscapes"):
            warn(
                f"{self.name}: these look like labels or class names, and were not used: "
                f"{listing(suspicious)}. wdes count --explain shows every file."
            )
        return inventory

    def report(
        self, notes: list[str], what: str, names: Sequence[object], remedy: str | None = None
    ) -> None:
        """Note the files that lack their counterpart. Warn of them if there is a `remedy`."""
        if not names:
            return
        files = [name for name in names if isinstance(name, Path)]
        self.pass_over(files, f"one of the {what}")
        notes.append(f"{what}: {len(names):,}")
        if remedy is not None:
            shown = listing([file.name for file in files] or names, 3)
            warn(f"{self.name}: {what} ({len(names):,}): {shown}. {remedy}.")


def photos_by_name(folder: Path, names: Iterable[str], *others: Path) -> dict[str, Path]:
    """The photo for each name that an annotation file in `folder` gives, where it can be found."""
    folders = [
        *others,
        folder,
        *(folder / name for name in ("images", "JPEGImages", "train", "train_images")),
        folder.parent / "images",
        folder.parent,
    ]
    folders = [candidate for candidate in folders if candidate.is_dir()]
    photos = {}
    for name in names:
        for candidate in folders:
            path = candidate / name.replace("\\", "/")
            if path.is_file():
                photos[name] = path
                break
    return photos
