"""An edit that can change a run changes its hash, and one that cannot does not."""

import numpy as np
import pytest

import wdes_research as wdes
from wdes_research._utils.fingerprint import PACKAGE, Fingerprint, package_digest

IMPORTS = """
import collections, dataclasses, enum, functools, operator, re, types, typing
import numpy as np, pandas as pd
"""
EDITS = {
    "a named tuple's method": (
        "class C(typing.NamedTuple):\n a: int\n def m(s): return %s\nV = C(1)",
        0,
        1,
    ),
    "a default of a dict": ("V = collections.defaultdict(lambda: %s, a=5)", 0, 1),
    "a dict's order": ("V = %s", {"a": 0, "b": 1}, {"b": 1, "a": 0}),
    "a list's subclass": ("class L(list):\n k = %s\nV = L([1])", 0, 1),
    "a number's subclass": ("class F(float):\n def m(s): return %s\nV = F(1)", 0, 1),
    "an enum's method": ("class E(enum.IntEnum):\n a = 1\n def m(s): return %s\nV = E.a", 0, 1),
    "an inherited slot": (
        "class A:\n __slots__ = ['x']\nclass B(A): pass\nV = B(); V.x = %s",
        0,
        1,
    ),
    "state kept from pickle": (
        "class A:\n def __getstate__(s): return {}\nV = A(); V.x = %s",
        0,
        1,
    ),
    "a frozen dataclass": (
        "@dataclasses.dataclass(frozen=True)\nclass D:\n x: int\nV = D(%s)",
        0,
        1,
    ),
    "a list or a tuple": ("V = %s", [0, 1], (0, 1)),
    "the order of parameters": ("def V(%s, %s): return %s - %s", tuple("abab"), tuple("baba")),
    "a lambda in a table": ("V = pd.Series([lambda: %s])", 0, 1),
    "an array's shape": ("V = np.zeros(%s)", "(2, 3)", "(3, 2)"),
    "a pattern": ("V = re.compile('%s').match", "a", "b"),
    "an item getter": ("V = operator.itemgetter(%s)", 0, 1),
    "a generator's seed": ("V = np.random.default_rng(%s)", 0, 1),
}


def hashed(source):
    names = {"__name__": "__main__"}
    exec(f"{IMPORTS}{source}\ndef plugin(problem, genes): return V", names)
    return Fingerprint(names["plugin"])


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_shows_and_the_same_code_is_known_again(edit):
    source, before, after = EDITS[edit]
    fill = (lambda value: value) if source.count("%s") > 1 else (lambda value: (value,))
    first, again, edited = (hashed(source % fill(value)) for value in (before, before, after))
    assert first.digest == again.digest != edited.digest and not first.unseen


@pytest.mark.parametrize("source", ["V = (n for n in [1])", "V = np.frompyfunc(abs, 1, 1)"])
def test_what_cannot_be_taken_apart_is_reported(source):
    assert hashed(source).unseen


def test_a_comment_or_a_docstring_in_a_plugin_changes_nothing():
    plain = hashed("def V(x):\n return x or None")
    assert hashed("\n# why\ndef V(x):\n 'What.'\n return x or None").digest == plain.digest


@pytest.mark.parametrize(
    ("file", "source", "counts"),
    [
        (
            "search/run.py",
            '"""A module."""\n# why\ndef f():\n    """What."""\n    return (1)',
            False,
        ),
        ("search/run.py", "def f(): return 2", True),
        ("a_new_package/new.py", "x = 1", True),
        ("studies/workers.py", "x = 1", True),
        ("plot/curves.py", "x = 1", False),
        ("studies/analysis/study.py", "x = 1", False),
        ("version.py", "x = 1", False),
    ],
)
def test_the_packages_digest_covers_the_code_that_can_change_a_run(tmp_path, file, source, counts):
    digests = []
    for name, edits in (("before", {}), ("after", {file: source})):
        for path, text in ({"search/run.py": "def f(): return 1"} | edits).items():
            (tmp_path / name / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name / path).write_text(text)
        digests.append(package_digest(tmp_path / name))
    assert (digests[0] != digests[1]) == counts
    assert (PACKAGE / "studies/workers.py").exists()


def test_trainings_of_a_model_whose_code_has_changed_can_be_claimed(data, tmp_path):
    options = {"methods": ["random"], "seeds": 1, "jobs": 1, "out": tmp_path}

    def perfect(train, held):
        return np.diag(data.counts[held].sum(axis=0))

    first = wdes.compare_stability(data, perfect, 2, **options)
    name = next(tmp_path.glob("trainings/*")).name.partition("-")[0]
    again = wdes.compare_stability(
        data, lambda *_: pytest.fail("trained"), 2, model_name=name, **options
    )
    assert again.scores.equals(first.scores)
    with pytest.warns(wdes.WdesWarning, match=name):
        wdes.compare_stability(data, lambda train, held: perfect(train, held), 2, **options)
