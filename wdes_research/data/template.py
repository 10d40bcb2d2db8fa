"""`--layout`: a path with fields, such as `truth/{class}/{id}_*.png`."""

import os
import re
from collections.abc import Sequence

from wdes_research.errors import WdesError

TOKEN = re.compile(r"(\{[^{}]*\}|\*\*/|\*+|\?)")
# Matching time grows exponentially with the number of wildcards and fields in one name.
MAX_WILDCARDS = 6
EXAMPLE = "as in 'masks/{class}/{id}_*.png'"
Fields = dict[str, str]


def _expression(template: str, greedy: bool) -> tuple[re.Pattern[str], list[str]]:
    """A template as a regular expression, and the names of its fields.

    If `greedy`, {id} matches as much as it can and the other fields as little. If not, it is the
    other way round.
    """
    names: list[str] = []
    parts = []
    wildcards_in_name = 0
    after_field = False
    for token in filter(None, TOKEN.split(template)):
        is_field = token[0] == "{" and token[-1] == "}"
        is_open = is_field or (token[0] == "*" and token != "**/")
        if not is_field and {"{", "}"} & set(token):
            raise WdesError(f"it has a brace without its partner. Write fields {EXAMPLE}")
        if is_field and after_field:
            raise WdesError(f"nothing parts {token} from the field before it. Add what does")
        wildcards_in_name = 0 if "/" in token else wildcards_in_name + is_open
        after_field = is_field
        if wildcards_in_name > MAX_WILDCARDS or template.count("**/") > 2:
            raise WdesError(
                f"it has too many wildcards. Use {MAX_WILDCARDS} in a name, and two **/"
            )
        if not is_field:
            wild = {"**/": "(?:[^/]+/)*", "?": "[^/]"}
            parts.append("[^/]*?" if is_open else wild.get(token, re.escape(token)))
            continue
        name = token[1:-1]
        if not re.fullmatch(r"\w+", name):
            raise WdesError(f"{token} is no name for a field. Write fields {EXAMPLE}")
        if name in names:
            parts.append(f"(?P=f{names.index(name)})")
        else:
            is_greedy = greedy if name == "id" else not greedy
            repeat = "+" if is_greedy else "+?"
            parts.append(f"(?P<f{len(names)}>[^/]{repeat})")
            names.append(name)
    if "id" not in names:
        raise WdesError(f"it has no {{id}}, which says whose labels a file holds, {EXAMPLE}")
    # Cameras and tools spell a suffix in either case.
    pattern = re.sub(r"((?:\\\.[A-Za-z]+)+)$", r"(?i:\1)", "".join(parts))
    return re.compile(pattern), names


def readings(template: object, paths: Sequence[str]) -> list[dict[int, Fields]]:
    """The fields of each path that fits the template, by the path's position.

    The list has two entries if the paths can be cut into fields in two ways, and else one.
    """
    if not isinstance(template, str | os.PathLike):
        raise WdesError(f"layout is a template, {EXAMPLE}, not {template!r}.")
    text = str(template).strip().replace("\\", "/").removeprefix("./")
    readings = []
    for greedy in (True, False):
        try:
            pattern, names = _expression(text, greedy)
        except WdesError as error:
            raise WdesError(f"Cannot read the layout {text!r}: {error}.") from None
        fits = enumerate(map(pattern.fullmatch, paths))
        fields = {n: dict(zip(names, fit.groups(), strict=True)) for n, fit in fits if fit}
        if fields not in readings:
            readings.append(fields)
    return readings


def _file_pattern(names: list[str], id_in_folders: bool) -> str:
    """A wildcard for differing file names, which keeps their {id} and their common suffix."""
    prefix = os.path.commonprefix(names)
    reversed_rests = [name[len(prefix) :][::-1] for name in names]
    ending = os.path.commonprefix(reversed_rests)[::-1]
    suffix = ending[ending.rfind(".") :] if "." in ending else ""
    if "{id}" not in prefix:
        return f"*{suffix}"
    # Keep the one character that separates the id from the rest of the name.
    prefix = prefix[: prefix.index("{id}") + len("{id}") + 1]
    if id_in_folders:
        prefix = prefix.removesuffix("{id}")
    return f"{prefix}*{suffix}"


def suggest(paths: Sequence[str], owners: Sequence[str]) -> str:
    """A template for these paths, each of which holds the name of its owner."""
    rows = [
        path.replace(owner, "{id}").split("/") for path, owner in zip(paths, owners, strict=True)
    ]
    if len(set(map(len, rows))) > 1:
        rows = [
            ["**", row[-1]] if "{id}" in row[-1] else ["**", "{id}", "**", row[-1]] for row in rows
        ]
    steps: list[str] = []
    levels = [sorted(set(level)) for level in zip(*rows, strict=False)]
    last_varying = max((depth for depth, level in enumerate(levels[:-1]) if level[1:]), default=0)
    for depth, level in enumerate(levels):
        if len(level) == 1:
            steps.append(level[0])
        elif depth < len(rows[0]) - 1:
            are_parts = all(re.fullmatch(r"(?i)(train|val|test)\w*", name) for name in level)
            steps.append("*" if are_parts or depth < last_varying else "{class}")
        else:
            steps.append(_file_pattern(level, id_in_folders="{id}" in steps))
    return "/".join(steps)
