"""A zip archive as the source. It is unpacked to a temporary folder, within the stated limits."""

import shutil
import tempfile
import weakref
import zipfile
import zlib
from collections import Counter
from pathlib import Path, PurePosixPath, PureWindowsPath

from wdes_research._utils.inputs import note_read
from wdes_research.data.options import ReadOptions
from wdes_research.data.paths import RASTER
from wdes_research.errors import WdesError

MAX_BYTES_PER_PIXEL = 8
DISK_BLOCK = 4096  # the bytes that even an empty file takes on disk


def _check_members(members: list[zipfile.ZipInfo], options: ReadOptions, free_bytes: int) -> None:
    """Refuse an archive that is unsafe or too large to unpack.

    The declared sizes can be trusted, because zipfile unpacks no more than a member declares.
    """
    for name, occurrences in Counter(member.filename for member in members).items():
        if ".." in PurePosixPath(name).parts or name[0] == "/" or PureWindowsPath(name).drive:
            raise WdesError(f"{name!r} would lie outside its folder. Pack the dataset again")
        if occurrences > 1:
            raise WdesError(f"it holds {name} twice. Pack the dataset again")
    for member in members:
        name = member.filename
        size = member.file_size
        if RASTER.search(name) and size > MAX_BYTES_PER_PIXEL * options.max_pixels + 1e6:
            raise WdesError(f"{name} has {size / 1e6:,.0f} MB, over the limit. Raise --max-pixels")
        is_document = name.lower().endswith((".json", ".xml", ".txt", ".csv", ".yaml", ".yml"))
        if is_document and size > 1e6 * options.max_annotation_mb:
            raise WdesError(
                f"{name} has {size / 1e6:,.0f} MB, over the limit. Raise --max-annotation-mb"
            )
    total = sum(max(member.file_size, DISK_BLOCK) for member in members)
    if total > 1e6 * options.max_archive_mb:
        raise WdesError(
            f"it unpacks to {total / 1e6:,.0f} MB, over the limit. Unpack it yourself, or raise "
            "--max-archive-mb"
        )
    if total > free_bytes:
        raise WdesError(f"it unpacks to {total / 1e6:,.0f} MB, more than TMPDIR has room for")


class Unpacked:
    """An archive's files. They are removed when the last dataset that needs them has gone."""

    def __init__(self, archive: Path) -> None:
        self.archive = archive
        self.folder = Path(tempfile.mkdtemp(prefix="wdes-"), archive.resolve().name)
        weakref.finalize(self, shutil.rmtree, self.folder.parent, ignore_errors=True)

    def unzip(self, options: ReadOptions) -> None:
        """Fill the folder from a zip file."""
        archive = self.archive
        note_read([archive])
        try:
            with zipfile.ZipFile(archive) as file:
                members = [member for member in file.infolist() if not member.is_dir()]
                for member in members:  # Windows' own archiver once wrote backslashes
                    member.filename = member.filename.replace("\\", "/")
                _check_members(members, options, shutil.disk_usage(self.folder.parent).free)
                self.folder.mkdir()
                file.extractall(self.folder, members)
        except WdesError as error:
            raise WdesError(f"{archive}: {error}.") from None
        except (zipfile.BadZipFile, RuntimeError, EOFError, IndexError, zlib.error) as error:
            raise WdesError(f"Cannot unpack {archive} ({error}). Unpack it yourself.") from error

    @property
    def source(self) -> Path:
        """The one file or folder that the archive holds, or else all of it."""
        entries = [
            entry
            for entry in self.folder.iterdir()
            if not entry.name.startswith(".") and entry.name != "__MACOSX"
        ]
        return entries[0] if len(entries) == 1 else self.folder

    def with_archive_name(self, text: str) -> str:
        """A message with the archive in place of the temporary folder."""
        return text.replace(str(self.folder), str(self.archive))
