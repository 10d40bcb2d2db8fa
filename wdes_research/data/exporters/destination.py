"""Writing an export completely or not at all, inside its folder, and never over a user's file."""

import filecmp
import hashlib
import os
import shutil
import tempfile
from collections import defaultdict
from contextlib import suppress
from pathlib import Path, PurePosixPath, PureWindowsPath

from wdes_research._utils.files import (
    make_folder,
    read_record,
    reading_stored,
    unwritable,
    write_record,
)
from wdes_research._utils.inputs import Guard
from wdes_research.data.exporters.request import Files
from wdes_research.errors import WdesError, listing

MANIFEST = ".wdes-export.json"
KIND = "wdes-export"
FORMAT_VERSION = 2
COPY_FOLDERS = {"images", "masks", "labels"}
# What an export wrote at each path. Version 1 of the manifest did not record it: None.
Written = dict[Path, list[str] | None]


def _target(out: Path, name: str) -> Path:
    """The path for a name, refused if it or a link on the way leads out of the folder."""
    steps = PurePosixPath(name.replace("\\", "/")).parts
    path = out.joinpath(*steps)
    is_absolute = name.startswith("/") or PureWindowsPath(name).drive
    if is_absolute or ".." in steps or not path.parent.resolve().is_relative_to(out.resolve()):
        raise WdesError(f"{name!r} would be written outside {out}. Rename it, or remove the link.")
    return path


def _signature(path: Path) -> str:
    if path.is_symlink():
        return f"link:{path.readlink()}"
    with path.open("rb") as file:
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"


def _earlier_export(out: Path) -> Written:
    """The files of the last export to this folder.

    They must be removed, or an old part's list could leak images into the new split.
    """
    if not (out / MANIFEST).is_file():
        return {}
    with reading_stored(out / MANIFEST):
        record = read_record(out / MANIFEST, KIND, FORMAT_VERSION)
        has_signatures = record["format_version"] > 1
        written = {
            _target(out, name): list(record["signatures"][name]) if has_signatures else None
            for name in record["files"]
        }
    return {path: signature for path, signature in written.items() if os.path.lexists(path)}


def _changed_files(out: Path, earlier: Written, guard: Guard) -> list[Path]:
    """The files of the earlier export that may hold someone's work."""
    # A manifest of version 1 has no signatures. There a copy is unchanged if it equals a source.
    by_size = defaultdict(list)
    if None in earlier.values():
        for source in filter(Path.is_file, map(Path, guard.paths)):
            by_size[source.stat().st_size].append(source)

    def is_as_written(path: Path, signatures: list[str] | None) -> bool:
        if signatures is not None:
            return _signature(path) in signatures
        if path.is_symlink() or COPY_FOLDERS.isdisjoint(path.relative_to(out).parts[1:-1]):
            return True
        sources = sorted(by_size[path.stat().st_size], key=lambda source: source.name != path.name)
        return any(filecmp.cmp(path, source, shallow=False) for source in sources)

    return [path for path, signatures in earlier.items() if not is_as_written(path, signatures)]


def _check_targets(
    out: Path, targets: list[Path], earlier: Written, guard: Guard, force: bool
) -> None:
    taken = sorted({*filter(os.path.lexists, targets), *earlier})
    for path in taken:
        folders = () if path in earlier else (path.parent.resolve() / path.name).parents
        in_source = any(map(guard.is_input, folders))
        if guard.is_input(path) or in_source or (path.is_dir() and not path.is_symlink()):
            raise WdesError(f"{path} is a folder or a part of the input. Choose another --out.")
    guard.check(out / MANIFEST)
    if taken and not force:
        raise WdesError(f"{listing(taken, 3)} would be replaced. Pass --force, or another --out.")
    if changed := _changed_files(out, earlier, guard):
        raise WdesError(
            f"{listing(changed, 3)} changed after the last export, and would be lost. Move or "
            "delete it, or choose another --out."
        )


def _place(content: str | Path, path: Path, copy: bool) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_bytes(content.encode(errors="surrogateescape"))
        return
    if not copy:
        with suppress(OSError):  # Windows allows links only to some users
            path.symlink_to(content.resolve())
            return
    shutil.copyfile(content, path)


def _write_manifest(out: Path, signatures: dict[Path, list[str]]) -> None:
    named = {path.relative_to(out).as_posix(): signature for path, signature in signatures.items()}
    write_record(out / MANIFEST, KIND, FORMAT_VERSION, {"files": list(named), "signatures": named})


def write_files(files: Files, out: Path, guard: Guard, force: bool, copy: bool) -> list[Path]:
    """Make every file in a hidden folder first, and only then move them into place."""
    targets = [_target(out, name) for name in files]
    earlier = _earlier_export(out)
    try:
        _check_targets(out, targets, earlier, guard, force)
        with tempfile.TemporaryDirectory(prefix=".", dir=make_folder(out)) as stage:
            staged = {path: Path(stage, str(number)) for number, path in enumerate(targets)}
            for path, content in zip(targets, files.values(), strict=True):
                _place(content, staged[path], copy)
                path.parent.mkdir(parents=True, exist_ok=True)
            new = {path: [_signature(temporary)] for path, temporary in staged.items()}
            # The manifest lists both exports until the old one is gone, in case we are killed.
            old = {path: signature or [_signature(path)] for path, signature in earlier.items()}
            _write_manifest(
                out, {path: old.get(path, []) + new.get(path, []) for path in new | old}
            )
            # The old files go first. If we were killed, an old list beside a new one would leak
            # images between parts unnoticed, while a trainer does notice a missing list.
            for path in earlier.keys() - targets[:1]:
                path.unlink()
            for path, temporary in staged.items():
                temporary.replace(path)
    except OSError as error:
        raise unwritable(out, error) from error
    emptied = {folder for path in earlier for folder in path.parents if out in folder.parents}
    for folder in sorted(emptied, reverse=True):
        with suppress(OSError):  # only those left empty
            folder.rmdir()
    _write_manifest(out, new)
    return targets
