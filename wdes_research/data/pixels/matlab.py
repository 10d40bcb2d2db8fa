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

    members: dict[str, tuple[tuple[int, ...], str]] = {}
    for name in group:
        if name[0] == "#" or not isinstance(group.get(name, getlink=True), HardLink):
            continue
        member = group[name]
        if hasattr(member, "shape"):
            members[name] = member.shape[::-1], "number" if member.dtype.kind in "biuf" else "cell"
        else:
            members[name] = (1, 1), "struct"
    return members


def _is_matrix(shape: tuple[int, ...], kind: str) -> bool:
    return kind not in NOT_NUMBERS and sum(side > 1 for side in shape) > 1


def _may_be_mask(shape: tuple[int, ...], kind: str) -> bool:
    return kind == "struct" or _is_matrix(shape, kind)


def holds_no_matrix(path: Path) -> bool:
    """Whether a file plainly has only lists, such as tags. A damaged one is left to the reader."""
    from scipy.io.matlab import MatReadError

    with suppress(OSError, ValueError, TypeError, IndexError, MatReadError, zlib.error):
        return not any(
            _may_be_mask(shape, kind) or kind == "cell" for shape, kind in _variables(path).values()
        )
    return False


def read_mat(path: Path, options: ReadOptions) -> Reading:
    """Count a file's matrix of labels. `--key GTcls.Segmentation` names a field of a struct."""
    from scipy.io import loadmat

    variables = _variables(path)
    masks = [name for name, variable in variables.items() if _may_be_mask(*variable)]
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
    content: Any = loadmat(path, variable_names=[name], simplify_cells=True)[name]
    if isinstance(content, dict):
        fields = [key for key, member in content.items() if np.ndim(member) > 1]
        content = content[chosen_key(fields, inner or None)]
    options.check_pixels(math.prod(np.shape(content)))
    return read_array(
        content.toarray() if hasattr(content, "toarray") else np.asarray(content), options
    )


def read_names(path: Path) -> list[str]:
    """The names in a file that holds one cell array of them."""
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    note_read([path])
    try:
        variables = [
            variable
            for key, variable in loadmat(path, simplify_cells=True).items()
            if not key.startswith("__")
        ]
    except (OSError, MatReadError, NotImplementedError, IndexError, zlib.error) as error:
        raise ValueError(str(error)) from error
    if len(variables) != 1 or not all(isinstance(name, str) for name in np.ravel(variables[0])):
        raise ValueError("it holds no single list of names")
    return [name.strip() for name in np.ravel(variables[0])]
