"""MATLAB files: by SciPy up to version 7, and by h5py from version 7.3."""

import math
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from wdes_research._utils.inputs import note_read
from wdes_research.data.options import ReadOptions
from wdes_research.data.pixels.arrays import chosen_key, read_array
from wdes_research.data.pixels.reading import Reading
from wdes_research.errors import WdesError, listing, require

NOT_NUMBERS = ("char", "cell", "object", "function", "opaque", "unknown")


def _is_hdf5(path: Path) -> bool:
    from scipy.io import matlab

    return bool(matlab.matfile_version(path)[0] == 2)


def _variables(path: Path) -> dict[str, tuple[tuple[int, ...], str]]:
    """Each variable's shape and kind, from the headers."""
    from scipy.io import whosmat

    if not _is_hdf5(path):
        return {name: (shape, kind) for name, shape, kind in whosmat(path)}
    with require("h5py", "matlab", "A MATLAB 7.3 file").File(path) as file:
        return _members(file)


def _members(group: Any) -> dict[str, tuple[tuple[int, ...], str]]:
    """What an HDF5 group holds. A group in it is a struct, and `#refs#` is MATLAB's own."""
    from h5py import HardLink

    found: dict[str, tuple[tuple[int, ...], str]] = {}
    for name in group:
        if name[0] == "#" or not isinstance(group.get(name, getlink=True), HardLink):
            continue
        if hasattr(member := group[name], "shape"):
            found[name] = member.shape[::-1], "number" if member.dtype.kind in "biuf" else "cell"
        else:
            found[name] = (1, 1), "struct"
    return found


def _is_matrix(shape: tuple[int, ...], kind: str) -> bool:
    return kind not in NOT_NUMBERS and sum(side > 1 for side in shape) > 1


def _may_be_mask(shape: tuple[int, ...], kind: str) -> bool:
    return kind == "struct" or _is_matrix(shape, kind)


def holds_no_matrix(path: Path) -> bool:
    """Whether a file plainly has only lists, such as tags. A damaged one is left to the reader."""
    from scipy.io.matlab import MatReadError

    with suppress(OSError, ValueError, TypeError, IndexError, MatReadError, zlib.error):
        return not any(_may_be_mask(*own) or own[1] == "cell" for own in _variables(path).values())
    return False


def read_mat(path: Path, options: ReadOptions) -> Reading:
    """Count a file's matrix of labels. `--key GTcls.Segmentation` names a field of a struct."""
    from scipy.io import loadmat

    variables = _variables(path)
    masks = [name for name, own in variables.items() if _may_be_mask(*own)]
    if not masks:
        raise WdesError(f"it holds no matrix, only {listing(variables)}. Save the labels as one")
    name, _, inner = (options.key or "").partition(".")
    name = chosen_key(masks, name or None)
    options.check_pixels(math.prod(variables[name][0]))
    if _is_hdf5(path):
        with require("h5py", "matlab", "A MATLAB 7.3 file").File(path) as file:
            matrix = file[name]
            if variables[name][1] == "struct":
                members = _members(matrix).items()
                fields = [key for key, (shape, kind) in members if _is_matrix(shape, kind)]
                matrix = matrix[chosen_key(fields, inner or None)]
                options.check_pixels(matrix.size)
            if matrix.external or matrix.is_virtual:
                raise WdesError("it keeps its data in another file. Save it as one file")
            return read_array(matrix[()].T, options)
    found: Any = loadmat(path, variable_names=[name], simplify_cells=True)[name]
    if isinstance(found, dict):
        fields = [key for key, own in found.items() if np.ndim(own) > 1]
        found = found[chosen_key(fields, inner or None)]
    options.check_pixels(math.prod(np.shape(found)))
    return read_array(found.toarray() if hasattr(found, "toarray") else np.asarray(found), options)


def read_names(path: Path) -> list[str]:
    """The names in a file that holds one cell array of them."""
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    note_read([path])
    try:
        found = [own for key, own in loadmat(path, simplify_cells=True).items() if key[:2] != "__"]
    except (OSError, MatReadError, NotImplementedError, IndexError, zlib.error) as error:
        raise ValueError(str(error)) from error
    if len(found) != 1 or not all(isinstance(name, str) for name in np.ravel(found[0])):
        raise ValueError("it holds no single list of names")
    return [name.strip() for name in np.ravel(found[0])]
