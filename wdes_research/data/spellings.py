"""Names that differ so little that they are probably one."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from wdes_research.errors import listing, warn

MARKS = r"[\s_-]+(?!\d)|[\s\u200b-\u200d\ufeff]|\.+$"


def spelling(name: str, ignored: str = MARKS) -> str:
    """A name without its case and the `ignored` marks."""
    return re.sub(ignored, "", unicodedata.normalize("NFKC", name).casefold())


def alike(names: Iterable[str], ignored: str = MARKS) -> list[str]:
    """The names that share a spelling with another."""
    spellings = defaultdict(list)
    for name in sorted(set(names)):
        spellings[spelling(name, ignored)].append(name)
    return [name for variants in spellings.values() if len(variants) > 1 for name in variants]


def warn_of_alike(names: Iterable[str], what: str, same: str) -> None:
    """Warn where a typing slip may have made two groups, or two categories, of one."""
    if similar := alike(names):
        warn(
            f"The {what} {listing(similar, 4)} differ only in case or spaces, and count as "
            f"different. If they are one {same}, spell them alike."
        )


def unified(names: list[str], what: str) -> list[str]:
    """Names with one spelling for those that differ only in case, spaces or Unicode form."""
    first_by_spelling: dict[str, str] = {}
    unified_names = {
        name: first_by_spelling.setdefault(spelling(name), name)
        for name in sorted(set(names) - {""})
    }
    if changed := [
        f"{name!r} as {first!r}" for name, first in unified_names.items() if name != first
    ]:
        warn(
            f"Some {what} differ only in case or spaces, and count as one: {listing(changed, 3)}. "
            "If they are different, rename them."
        )
    return [unified_names.get(name, name) for name in names]
