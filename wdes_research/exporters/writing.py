"""Writing an export: all of it or none, inside its folder, and over nothing of the user's."""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path, PurePosixPath, PureWindowsPath

from wdes_research.errors import WdesError, listing
from wdes_research.exporters.shipment import Files
from wdes_research.support.files import (
    make_folder,
    read_record,
    reading_stored,
    unwritable,
    write_record,
)

MANIFEST, KIND, FORMAT_VERSION = ".wdes-export.json", "wdes-export", 1


def _target(out: Path, name: str) -> Path:
    """The path for a name, refused if it or a link on the way leads out of the folder."""
    steps = PurePosixPath(name.replace("\\", "/")).parts
    path = out.joinpath(*steps)
    absolute = name.startswith("/") or PureWindowsPath(name).drive
    if absolute or ".." in steps or not path.parent.resolve().is_relative_to(out.resolve()):
        raise WdesError(f"{name!r} would be written outside {out}. Rename it, or remove the link.")
    return path


def _earlier(out: Path) -> set[Path]:
    """The files of the last export here. They must go, or an old part would leak into a new."""
    if not (out / MANIFEST).is_file():
        return set()
    with reading_stored(out / MANIFEST):
        names = read_record(out / MANIFEST, KIND, FORMAT_VERSION)["files"]
        return {path for path in (_target(out, name) for name in names) if os.path.lexists(path)}


def _check(
    out: Path, targets: list[Path], earlier: set[Path], inputs: list[Path], force: bool
) -> None:
    taken = sorted({path for path in targets if os.path.lexists(path)} | earlier)
    own = {path.parent.resolve() / path.name for path in inputs} | {
        path.resolve() for path in inputs
    }
    for path in taken:
        real = path.parent.resolve() / path.name
        inside = path not in earlier and not own.isdisjoint(real.parents)
        if real in own or inside or (path.is_dir() and not path.is_symlink()):
            raise WdesError(f"{path} is a folder or a part of the input. Choose another --out.")
    if taken and not force:
        raise WdesError(f"{listing(taken, 3)} would be replaced. Pass --force, or another --out.")


def _place(content: str | Path, path: Path, copy: bool) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_bytes(content.encode(errors="surrogateescape"))
        return
    with suppress(OSError):  # Windows allows links only to some users
        if not copy:
            path.symlink_to(content.resolve())
            return
    shutil.copyfile(content, path)


def write_files(files: Files, out: Path, inputs: list[Path], force: bool, copy: bool) -> list[Path]:
    """Make every file in a hidden folder first, and only then move them into place."""
    targets, earlier = [_target(out, name) for name in files], _earlier(out)
    _check(out, targets, earlier, inputs, force)
    make_folder(out)
    try:
        with tempfile.TemporaryDirectory(prefix=".", dir=out) as stage:
            for number, content in enumerate(files.values()):
                _place(content, Path(stage, str(number)), copy)
            for path in targets:
                path.parent.mkdir(parents=True, exist_ok=True)
            # Both exports' files are listed until the old are gone, so a kill loses track of none.
            names = [*files, *(path.relative_to(out).as_posix() for path in earlier)]
            write_record(out / MANIFEST, KIND, FORMAT_VERSION, {"files": names})
            # An old list beside a new one would leak images between parts; a missing one is seen.
            for path in earlier.difference(targets[:1]):
                path.unlink()
            for number, path in enumerate(targets):
                Path(stage, str(number)).replace(path)
    except OSError as error:
        raise unwritable(out, error) from error
    for folder in sorted(
        {f for path in earlier for f in path.parents if out in f.parents}, reverse=True
    ):
        with suppress(OSError):  # only those left empty
            folder.rmdir()
    write_record(out / MANIFEST, KIND, FORMAT_VERSION, {"files": list(files)})
    return targets
