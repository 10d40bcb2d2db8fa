"""Finding the image that a name in someone's list stands for."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from wdes_research.data.paths import IMAGE_FOLDER, LABEL_FOLDER, MASK_SUFFIX, PART_FOLDERS, bare
from wdes_research.errors import WdesError

NOWHERE = -1  # the name matches no image
SEVERAL = -2  # the name matches more than one image


def _normalised(name: str) -> str:
    # macOS and Windows spell an accent in a file name differently.
    return bare(unicodedata.normalize("NFC", name).replace("\\", "/"))


def _tails(name: str) -> Iterator[str]:
    """The path, and then the path without its first folder, its first two, and so on."""
    steps = name.split("/")
    return ("/".join(steps[start:]) for start in range(len(steps)))


def _without_roles(name: str) -> str:
    """The path without folders such as `train`, `images` and `masks`."""
    *folders, last = name.split("/")
    kept = [
        step
        for step in folders
        if not (
            step.lower() in PART_FOLDERS
            or IMAGE_FOLDER.fullmatch(step)
            or LABEL_FOLDER.fullmatch(step)
        )
    ]
    return "/".join([*kept, last])


def _rows_by_name(pairs: Iterable[tuple[str, int]]) -> dict[str, int]:
    """The row of each name, or SEVERAL if the name is paired with different rows."""
    rows: dict[str, int] = {}
    for name, row in pairs:
        rows[name] = row if rows.get(name, row) == row else SEVERAL
    return rows


def match_names(
    names: Iterable[str], ids: Sequence[str], aliases: Iterable[tuple[str, int]]
) -> list[int]:
    """The row of the image that each name stands for, or else NOWHERE or SEVERAL.

    A name is an id, or a path that ends in an id or in an alias.
    """
    exact = {name: row for row, name in enumerate(ids)}
    names = list(names)
    if all(name in exact for name in names):
        return [exact[name] for name in names]
    spellings = [(_normalised(name), row) for name, row in (*exact.items(), *aliases)]
    spellings += [(name.strip(), row) for name, row in spellings if name != name.strip()]
    spellings += [(MASK_SUFFIX.sub("", name) or name, row) for name, row in spellings]
    known = {**_rows_by_name(spellings), **exact}
    by_file = _rows_by_name((name.rpartition("/")[2], row) for name, row in spellings)

    def find(name: str) -> int:
        plain = _normalised(name.strip())
        # nnU-Net ends a file's name with the number of its channel. That number is dropped only
        # from volumes, because in other files such digits count frames.
        case = re.sub(r"_000\d(?=\.nii|\.nrrd)", "", name)
        for form in (name, plain, _without_roles(plain), _normalised(case)):
            for tail in _tails(form):
                if known.get(tail, NOWHERE) >= 0:
                    return known[tail]
        # A file name without a folder matches the one image that has that file name.
        # A name with a folder must not match an image in another folder.
        return by_file.get(_without_roles(plain), NOWHERE)

    return [exact[name] if name in exact else find(name) for name in names]


def _captured(match: re.Match[str] | None) -> str:
    """The groups of a match, joined by bars, or the whole match if the pattern has no groups."""
    if match is None:
        return ""
    if match.groups():
        return "|".join(filter(None, match.groups()))
    return match[0]


def captured_groups(ids: Sequence[str], pattern: str) -> list[str]:
    """What a group pattern captures in each id; blank where it does not match."""
    try:
        search = re.compile(pattern).search
    except (re.error, TypeError) as error:
        raise WdesError(
            f"The group pattern '{pattern}' is no regular expression: {error}."
        ) from None
    return [_captured(search(name)) for name in ids]
