"""The path that a user gave, and the steps that all readers share."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

from wdes_research._utils.inputs import note_read, read_so_far
from wdes_research._utils.registry import Registry
from wdes_research.data import ledger
from wdes_research.data.archives import Unpacked
from wdes_research.data.dataset import Dataset
from wdes_research.data.labels.assembly import assemble
from wdes_research.data.labels.legend import Legend, read_legend
from wdes_research.data.layout import Item, Layout
from wdes_research.data.ledger import Fate, Ledger
from wdes_research.data.options import ReadOptions
from wdes_research.data.paths import LEGENDS, RASTER, bare, is_photo, list_files, role_of
from wdes_research.data.pixels.counter import count_all
from wdes_research.data.pixels.jobs import Job, mask_job, read_mask
from wdes_research.data.pixels.matlab import holds_no_matrix
from wdes_research.data.pixels.reading import Reading
from wdes_research.data.text import decode
from wdes_research.errors import WdesError, listing, warn

# A built-in's traits: `detect(source)`, and a `rank`. Of those that detect a source the lowest
# rank reads it, and two of one rank make it ambiguous. `takes` names its `PARTICULAR` options.
READERS = Registry("format", "source")
# Options that only some formats have. Elsewhere they are refused, not ignored.
PARTICULAR = ("classes", "image_size", "layout", "masks", "overlap", "train_ids")
SPECIFIC, LABELLED, FALLBACK = 1, 2, 3
BOXED = 2.5  # boxes give way to masks or polygons in the same source
# Files of these kinds are masks only where nothing else is: many datasets keep some on the side.
ASIDE = (".mat", ".mha", ".mhd")
SNIFFED = 1 << 16
UNLABELLED = "If they were never labelled, move them out of the dataset"


def sniff(path: Path) -> str:
    """The two ends of a file, as text."""
    try:
        with path.open("rb") as file:
            head = file.read(SNIFFED)
            file.seek(max(len(head), path.stat().st_size - SNIFFED))
            return decode(head + file.read())[0]
    except OSError as error:
        raise WdesError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error


@dataclass(frozen=True)
class Source:
    """A file or folder, with the options for reading it."""

    path: Path
    options: ReadOptions
    archive: Unpacked | None = None
    fates: dict[str, Fate] = field(default_factory=dict)  # by path, as the reader decides them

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
        aside = {file for file in pictures if file.name[-4:].lower() in ASIDE}
        if not aside or self.path.is_file() or self.options.masks or self.options.layout:
            return pictures
        roles = {file: role_of(self.steps(file)[:-1])[0] for file in pictures}
        rest = [f for f in pictures if f not in aside and f.suffix.lower() not in (".jpg", ".jpeg")]
        labelled = {roles[file] for file in aside} & {"masks"}
        if any(roles[f] == "masks" for f in pictures if f not in aside) or (rest and not labelled):
            return [
                f
                for f in pictures
                if f not in aside or (roles[f] == "photos" and f.suffix != ".mat")
            ]
        firsts = {file.parent: file for file in reversed(pictures) if file.suffix.lower() == ".mat"}
        lists = {f for f in aside if f.stem.lower() in LEGENDS and f.suffix.lower() == ".mat"}
        empty = {folder for folder, file in firsts.items() if holds_no_matrix(file)}
        empty_files = [f for f in aside - lists if f.parent in empty and holds_no_matrix(f)]
        self.pass_over(empty_files, "it holds no matrix")
        lists.update(empty_files)
        return [file for file in pictures if file not in lists]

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
        others = (f for f in self._others if is_photo(f) and not RASTER.search(f.name))
        return [file for file in others if role_of(self.steps(file)[:-1])[0] != "masks"]

    def read_as(self, format: str) -> "Source":
        """The same source, files already listed, with its format settled."""
        twin = replace(self, options=replace(self.options, format=format))
        vars(twin).update({k: v for k, v in vars(self).items() if k != "options"})
        return twin

    def with_files(self, folder: Path, files: list[Path]) -> "Source":
        """A source of these files alone, where the folder that holds them all may be vast."""
        source = replace(self, path=folder)
        vars(source).update(files=files)
        return source

    def relative(self, file: Path) -> str:
        """A file's path below the source. A table of pairs may name one that lies elsewhere."""
        if file.is_absolute() and not file.is_relative_to(self.folder):
            return file.as_posix()
        return "/".join(file.parts[len(self.folder.parts) :])

    def pass_over(self, files: Iterable[Path], why: str) -> None:
        """Enter in the ledger why these files are not used."""
        self.fates.update(dict.fromkeys(map(str, files), (ledger.PASSED_OVER, why)))

    def ending(self, *suffixes: str) -> list[Path]:
        """The files with one of these suffixes, none of them a raster's."""
        return [file for file in self._others if file.suffix.lower() in suffixes]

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
        """--classes, or the format's `own` names, or those of a class file in the source."""
        if self.options.classes is not None or format_names is not None:
            return (
                format_names
                if self.options.classes is None and format_names
                else read_legend(self.options.classes)
            )
        kinds = ".txt", ".csv", ".json", ".mat"
        every = [file for file in self.ending(*kinds) if file.stem.lower() in LEGENDS]
        every = every or self.ending(".names")
        every = [file for file in every if file.suffix != ".mat" or file.stem == "label_list"]
        files = [f for f in every if len(f.parts) == min(len(other.parts) for other in every)]
        try:
            legends = {file: read_legend(file) for file in files}
        except WdesError as error:
            raise WdesError(f"{error} Or pass --classes none to leave it out.") from error
        first = next(iter(legends.values()), Legend())
        differing = [file for file, other in legends.items() if other != first]
        for file in set(every) - legends.keys():
            with suppress(WdesError):  # deeper down, such a name may hold something else
                legends[file] = read_legend(file)
                if first.contradicts(legends[file]):
                    differing.append(file)
        if differing:
            raise WdesError(
                f"{listing([files[0], *sorted(differing)])} name the classes differently. Pick one "
                f"with --classes {files[0]}."
            )
        self.fates.update(dict.fromkeys(map(str, legends), (ledger.NAMES, "")))
        notes += [f"class names from {file.name}" for file in files[:1]]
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
        account = self._account(ids, items, notes)
        origin = replace(data.origin, layout=layout, ledger=account)
        return replace(data, notes=(*notes, *data.notes), origin=origin)

    def _account(self, ids: Sequence[str], items: Sequence[Item], notes: list[str]) -> Ledger:
        """Close the ledger, and report what looks like labels and was not used."""
        fates, read = self.fates, read_so_far()
        for name, item in zip(ids, items, strict=True):
            fates.update({str(path): (ledger.PHOTO, name) for path in item.images})
            fates.update({str(path): (ledger.LABEL, name) for path in item.labels})
        note_read(fates)
        rest = [file for file in self.files if str(file) not in fates]
        for file in rest:
            if str(file.absolute()) in read:
                named = file.stem.lower() in LEGENDS or file.suffix.lower() in (".yaml", ".yml")
                named = named or file.name == "dataset.json" or file == self.options.classes
                fates[str(file)] = ledger.NAMES if named else ledger.ANNOTATIONS, ""
        note_read(file for file in rest if RASTER.search(file.name))
        account = Ledger(self.folder, rest, fates, self.path.is_dir())
        unused = {
            why: [f"{name} ({n:,})" if "*" in name else name for name, n in kinds.items()]
            for why, kinds in account.unused().items()
        }
        telling = unused[ledger.LIKE_NAMES] + unused[ledger.LIKE_LABELS]
        if every := telling + unused[ledger.UNKNOWN]:
            notes.append(f"not used: {listing(every)}")
        chosen = self.options.masks or self.options.layout or self.options.classes is not None
        if telling and not chosen and self.options.format not in ("voc", "cityscapes"):
            warn(
                f"{self.name}: these look like labels or class names, and were not used: "
                f"{listing(telling)}. wdes count --explain shows every file."
            )
        return account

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
    homes = [
        *others,
        folder,
        *(folder / n for n in ("images", "JPEGImages", "train", "train_images")),
    ]
    homes += [folder.parent / "images", folder.parent]
    homes = [home for home in homes if home.is_dir()]
    photos = {}
    for name in names:
        for home in homes:
            if (path := home / name.replace("\\", "/")).is_file():
                photos[name] = path
                break
    return photos
