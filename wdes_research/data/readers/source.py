"""The path that a user gave, and the steps that all readers share."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path

from wdes_research.data.dataset import Dataset, Origin
from wdes_research.data.labels.legend import Legend, read_legend
from wdes_research.data.labels.naming import assemble
from wdes_research.data.layout import Item, Layout
from wdes_research.data.options import ReadOptions
from wdes_research.data.paths import RASTER, bare, list_files
from wdes_research.data.pixels.counting import count_all
from wdes_research.data.pixels.jobs import Job
from wdes_research.data.pixels.reading import Reading
from wdes_research.errors import WdesError, listing, warn
from wdes_research.support.inputs import note_read
from wdes_research.support.registry import Registry

# A built-in's traits: `detect(source)`, and a `rank`. Of those that detect a source the lowest
# rank reads it, and two of one rank make it ambiguous.
READERS = Registry("format", "source")
SPECIFIC, LABELLED, FALLBACK = 1, 2, 3
LEGENDS = (
    *("classes", "_classes", "class_names", "classnames", "codes", "labels", "labelmap"),
    *("class_dict", "label_colors", "label_colours", "colormap", "objectinfo150"),
)
SNIFFED = 1 << 16


def sniff(path: Path) -> bytes:
    """The two ends of a file."""
    try:
        with path.open("rb") as file:
            head = file.read(SNIFFED)
            file.seek(max(len(head), path.stat().st_size - SNIFFED))
            return (head + file.read()).replace(b"\0", b"")
    except OSError as error:
        raise WdesError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error


@dataclass(frozen=True)
class Source:
    """A file or folder, with the options for reading it."""

    path: Path
    options: ReadOptions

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
        return [file for file in self.files if RASTER.search(file.name)]

    @cached_property
    def by_folder(self) -> dict[Path, list[Path]]:
        """The rasters of each folder that has some."""
        groups = groupby(self.rasters, lambda file: file.parts[:-1])
        return {Path(*steps): list(files) for steps, files in groups}

    @cached_property
    def _others(self) -> list[Path]:
        return [file for file in self.files if not RASTER.search(file.name)]

    def read_as(self, format: str) -> "Source":
        """The same source, files already listed, with its format settled."""
        twin = replace(self, options=replace(self.options, format=format))
        vars(twin).update({k: v for k, v in vars(self).items() if k != "options"})
        return twin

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

    def legend(self, notes: list[str], own: Legend | None = None) -> Legend:
        """--classes, or the format's `own` names, or those of a class file in the source."""
        if self.options.classes is not None or own is not None:
            return (
                own if self.options.classes is None and own else read_legend(self.options.classes)
            )
        files = [f for f in self.ending(".txt", ".csv", ".json") if f.stem.lower() in LEGENDS]
        files = [f for f in files if len(f.parts) == min(len(other.parts) for other in files)]
        try:
            legends = list(map(read_legend, files))
        except WdesError as error:
            raise WdesError(f"{error} Or pass --classes none to leave it out.") from error
        if any(legend != legends[0] for legend in legends):
            raise WdesError(
                f"{listing(files)} name the classes differently. Pick one with --classes."
            )
        notes += [f"class names from {file.name}" for file in files[:1]]
        return legends[0] if legends else Legend()

    def count(self, jobs: list[Job]) -> list[Reading]:
        """Run the jobs."""
        note_read(job.path for job in jobs if job.path)
        return count_all(jobs, self.path, self.options)

    def dataset(
        self,
        notes: list[str],
        readings: list[Reading],
        ids: Sequence[str],
        items: Sequence[Item],
        legend: Legend,
        void: Iterable[int] = (),
    ) -> Dataset:
        """The dataset of these readings. The first note says what was detected."""
        data = assemble(readings, ids, str(self.path), self.options, legend, void)
        items = [
            item._replace(extent=tuple(own.extent)) if own.extent else item
            for item, own in zip(items, readings, strict=True)
        ]
        layout = Layout(str(self.options.format), self.path, tuple(items), legend.names)
        note_read(path for item in items for path in (*item.labels, *item.images))
        note_read(self.rasters)
        return replace(data, notes=(*notes, *data.notes), origin=Origin(layout))

    def report(self, notes: list[str], what: str, names: Sequence[object]) -> None:
        """Note and warn of files that lack their counterpart."""
        if names:
            notes.append(f"{what}: {len(names):,}")
            warn(f"{self.path}: {what} ({len(names):,}): {listing(names, 3)}.")


def photos_by_name(folder: Path, names: Iterable[str]) -> dict[str, Path]:
    """The photo for each name that an annotation file in `folder` gives, where it can be found."""
    homes = [folder, *(folder / n for n in ("images", "JPEGImages", "train", "train_images"))]
    homes += [folder.parent / "images"]
    homes = [home for home in homes if home.is_dir()]
    found = {}
    for name in names:
        for home in homes:
            if (path := home / name.replace("\\", "/")).is_file():
                found[name] = path
                break
    return found
