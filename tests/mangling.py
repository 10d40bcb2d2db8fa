"""Seeded damage to valid input."""

import json
import re

TOKENS = [
    *[
        "0",
        "1",
        "-1",
        "7",
        "255",
        "256",
        "3000",
        "0.5",
        "1e9",
        "1e999",
        "nan",
        "NaN",
        "Infinity",
        "null",
        "true",
        "[]",
        "{}",
        '""',
        "-",
        ".",
        "..",
        "/",
        "*",
        "#",
        "=",
        "(",
        ")",
    ],
    *[
        '"',
        ",",
        ";",
        ":",
        "|",
        "[",
        "]",
        "{",
        "}",
        "<",
        ">",
        "&",
        "%",
        "\\",
        "é",
        "²",
        "٣",
        "id",
        "fold",
        "group",
        "void",
        "train",
        "val",
        "test",
    ],
    *("", " ", "\n", "\t", "\r", "\0", "\ufeff", str(2**70), "9" * 5000),
]
VALUES = [
    None,
    True,
    0,
    -1,
    3,
    0.5,
    1e308,
    2**70,
    "",
    "x",
    "\0",
    [],
    {},
    [[]],
    [None],
    ["x"],
    [1, 2],
    {"x": 1},
]


def _in_text(text, rng):
    words = re.findall(r"\w+|\W", text) or [""]
    at, other = rng.randrange(len(words)), rng.randrange(len(words))
    match rng.randrange(8):
        case 0:
            words[at] = words[other]
        case 1:
            words[at:at] = words[other : other + rng.randrange(12)]
        case 2:
            del words[at : at + rng.choice((1, 3, 10, 10_000))]
        case 3:
            words.insert(at, rng.choice(TOKENS))
        case _:
            words[at] = rng.choice(TOKENS)
    return "".join(words)


def _in_value(value, rng):
    if not (isinstance(value, dict | list) and value and rng.random() < 0.85):
        return rng.choice(VALUES)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.12:
        del value[key]
    else:
        value[key] = _in_value(value[key], rng)
    return value


def mangled(text, rng):
    """The text with a few faults. JSON mostly stays JSON, to get them past its parser."""
    for _ in range(rng.choice((1, 1, 2, 4))):
        try:
            value = json.loads(text) if text[:1] in "[{" and rng.random() < 0.8 else None
        except ValueError:
            value = None
        text = _in_text(text, rng) if value is None else json.dumps(_in_value(value, rng))
    return text
