"""`--layout`: a path with fields, such as `truth/{class}/{id}_*.png`."""

import os
import re
from collections.abc import Sequence

from wdes_research.errors import WdesError

TOKEN = re.compile(r"(\{[^{}]*\}|\*\*/|\*+|\?)")
MOST_OPEN = 6  # wildcards and fields in one name; matching takes time to the power of these
EXAMPLE = "as in 'masks/{class}/{id}_*.png'"
Fields = dict[str, str]


def _expression(template: str, greedy: bool) -> tuple[re.Pattern[str], list[str]]:
    """The pattern and its fields. If it is `greedy`, {id} is as long as can be; else as short."""
    names: list[str] = []
    parts, open_ends, after_field = [], 0, False
    for token in filter(None, TOKEN.split(template)):
        is_field = token[0] == "{" and token[-1] == "}"
        is_open = is_field or (token[0] == "*" and token != "**/")
        if not is_field and {"{", "}"} & set(token):
            raise WdesError(f"it has a brace without its partner. Write fields {EXAMPLE}")
        if is_field and after_field:
            raise WdesError(f"nothing parts {token} from the field before it. Add what does")
        open_ends, after_field = 0 if "/" in token else open_ends + is_open, is_field
        if open_ends > MOST_OPEN or template.count("**/") > 2:
            raise WdesError(f"it has too many wildcards. Use {MOST_OPEN} in a name, and two **/")
        if not is_field:
            wild = {"**/": "(?:[^/]+/)*", "?": "[^/]"}
            parts.append("[^/]*?" if is_open else wild.get(token, re.escape(token)))
        elif not re.fullmatch(r"\w+", name := token[1:-1]):
            raise WdesError(f"{token} is no name for a field. Write fields {EXAMPLE}")
        elif name in names:
            parts.append(f"(?P=f{names.index(name)})")
        else:
            parts.append(f"(?P<f{len(names)}>[^/]+{'' if greedy == (name == 'id') else '?'})")
            names.append(name)
    if "id" not in names:
        raise WdesError(f"it has no {{id}}, which says whose labels a file holds, {EXAMPLE}")
    # Cameras and tools spell a suffix in either case.
    pattern = re.sub(r"((?:\\\.[A-Za-z]+)+)$", r"(?i:\1)", "".join(parts))
    return re.compile(pattern), names


def readings(template: object, paths: Sequence[str]) -> list[dict[int, Fields]]:
    """The fields of each path that fits, by its position. Some paths can be cut in two ways."""
    if not isinstance(template, str | os.PathLike):
        raise WdesError(f"layout is a template, {EXAMPLE}, not {template!r}.")
    text, readings = str(template).strip().replace("\\", "/").removeprefix("./"), []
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
    last_varying = max((n for n, level in enumerate(levels[:-1]) if level[1:]), default=0)
    for n, level in enumerate(levels):
        if len(level) == 1:
            steps.append(level[0])
        elif n < len(rows[0]) - 1:
            parts = all(re.fullmatch(r"(?i)(train|val|test)\w*", name) for name in level)
            steps.append("*" if parts or n < last_varying else "{class}")
        else:
            start = os.path.commonprefix(level)
            end = os.path.commonprefix([name[len(start) :][::-1] for name in level])[::-1]
            start = start[: start.index("{id}") + 5] if "{id}" in start else ""
            start = (
                start.removesuffix("{id}") if start.endswith("{id}") and "{id}" in steps else start
            )
            steps.append(f"{start}*{end[end.rfind('.') :] if '.' in end else ''}")
    return "/".join(steps)
