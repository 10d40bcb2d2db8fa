"""Finding the image that a name in someone's list stands for."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from wdes_research.data.paths import IMAGE_FOLDER, LABEL_FOLDER, MASK_SUFFIX, PART_FOLDERS, bare
from wdes_research.errors import WdesError

NOWHERE, SEVERAL = -1, -2


def _plain(name: str) -> str:
    # macOS and Windows spell an accent in a file name differently.
    return bare(unicodedata.normalize("NFC", name).replace("\\", "/"))


def _tails(name: str) -> Iterator[str]:
    steps = name.split("/")
    return ("/".join(steps[start:]) for start in range(len(steps)))


def _without_roles(name: str) -> str:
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


def _unique(pairs: Iterable[tuple[str, int]]) -> dict[str, int]:
    rows: dict[str, int] = {}
    for name, row in pairs:
        rows[name] = row if rows.get(name, row) == row else SEVERAL
    return rows


def match_names(
    names: Iterable[str], ids: Sequence[str], aliases: Iterable[tuple[str, int]]
) -> list[int]:
    """Each name's row, NOWHERE or SEVERAL. A name is an id, or a path ending in an id or alias."""
    exact = {name: row for row, name in enumerate(ids)}
    names = list(names)
    if all(name in exact for name in names):
        return [exact[name] for name in names]
    spelt = [(_plain(name), row) for name, row in (*exact.items(), *aliases)]
    spelt += [(name.strip(), row) for name, row in spelt if name != name.strip()]
    spelt += [(MASK_SUFFIX.sub("", name) or name, row) for name, row in spelt]
    known = {**_unique(spelt), **exact}
    by_file = _unique((name.rpartition("/")[2], row) for name, row in spelt)

    def find(name: str) -> int:
        plain = _plain(name.strip())
        # nnU-Net numbers the files of a case's channels; elsewhere such digits count frames.
        case = re.sub(r"_000\d(?=\.nii|\.nrrd)", "", name)
        for form in (name, plain, _without_roles(plain), _plain(case)):
            for tail in _tails(form):
                if known.get(tail, NOWHERE) >= 0:
                    return known[tail]
        # A bare file name may stand for the one image that has it; one in another folder may not.
        return by_file.get(_without_roles(plain), NOWHERE)

    return [exact[name] if name in exact else find(name) for name in names]


def matched(ids: Sequence[str], pattern: str) -> list[str]:
    """What a group pattern captures in each id; blank where it does not match."""
    try:
        search = re.compile(pattern).search
    except (re.error, TypeError) as error:
        raise WdesError(
            f"The group pattern '{pattern}' is no regular expression: {error}."
        ) from None
    matches = [search(name) for name in ids]
    return [
        "" if m is None else "|".join(filter(None, m.groups())) if m.groups() else m[0]
        for m in matches
    ]
