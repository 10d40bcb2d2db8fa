"""The public interface as lines of text. `python -m tests.surface` adds new ones to surface.txt."""

import inspect
import re
from pathlib import Path

import wdes_research as wdes
from wdes_research.cli.parser import commands
from wdes_research.data.exporters import EXPORTERS
from wdes_research.data.options import LOAD_OPTIONS
from wdes_research.data.readers import READERS
from wdes_research.fitness import FITNESS
from wdes_research.methods import METHODS
from wdes_research.operators import OPERATORS
from wdes_research.search.config import takes

STORED = Path(__file__).with_name("surface.txt")
API = Path(__file__).parents[1] / "docs/api.md"
MADE_BY_USERS = ("Problem", "SegmentationKFold")


def parameters(name, function, skip=0):
    """A line for each, with its position if it has one, and its default."""
    for n, own in enumerate(list(inspect.signature(function).parameters.values())[skip:]):
        place = {
            own.POSITIONAL_OR_KEYWORD: f"{n}: ",
            own.VAR_POSITIONAL: "*",
            own.VAR_KEYWORD: "**",
        }
        default = "" if own.default is own.empty else f"={own.default!r}"
        if not own.name.startswith("_"):
            yield f"{name}({place.get(own.kind, '')}{own.name}{default})"


def members(name, kind):
    """Those that the API page names."""
    listed = re.search(rf"\.{name}\n +options:\n +members: \[(.*)\]", API.read_text("utf-8"))
    annotated = {field for base in kind.__mro__ for field in inspect.get_annotations(base)}
    for member in re.findall(r"\w+", listed[1]) if listed else ():
        if hasattr(kind, member) or member in annotated:
            yield f"{name}.{member}"
        if inspect.isfunction(method := getattr(kind, member, None)):
            yield from parameters(f"{name}.{member}", method, skip=1)


def python():
    for prefix, module in (
        ("", wdes),
        ("plot.", wdes.plot),
        ("datasets.", wdes.datasets),
        ("testing.", wdes.testing),
    ):
        for name in module.__all__:
            yield prefix + name
            value = getattr(module, name)
            if inspect.isclass(value):
                yield from members(name, value)
            if inspect.isfunction(value) or name in MADE_BY_USERS:
                yield from parameters(prefix + name, value)
    yield from (f"load option {name}" for name in LOAD_OPTIONS)


def command_line():
    for name, parser in commands()[1].items():
        for action in parser._actions:
            for flag in action.option_strings or [action.metavar]:
                yield f"wdes {name} {flag}" + " (required)" * (action.required and flag[0] == "-")


def components():
    for registry in (METHODS, FITNESS, *OPERATORS.values(), READERS, EXPORTERS):
        for name, own in registry.all().items():
            if own.builtin:
                yield (label := f"{registry.kind} {name}")
                for parameter in inspect.signature(own.function).parameters.values():
                    if parameter.default is not parameter.empty:
                        yield f"{label}({parameter.name})"
                if registry is METHODS:
                    yield from (f"{label} takes {setting}" for setting in takes(own))


def columns():
    data = wdes.synthetic(20, 3, rarity=0.5)
    result = wdes.split(data, 2, effort=0.01, seed=0)
    study = wdes.ablate(data, 2, method="random", seeds=2, jobs=1)
    stability = wdes.compare_stability(
        data, data.counts[:, :, None] + [0, 0, 0], 2, methods="random", seeds=2, jobs=1
    )
    tables = {
        "split --json": result.to_dict(),
        "audit --json": wdes.audit(data, result).to_dict(),
        "Result.metrics": result.metrics,
        "Result.history": result.history,
        "Study.runs": study.runs,
        "Study.summary()": study.summary(),
        "Study.compare()": study.compare(),
        "Study.effects()": study.effects(),
        "Stability.scores": stability.scores,
        "Stability.compare()": stability.compare(),
    }
    return (f"{name} has {key}" for name, keys in tables.items() for key in keys)


def current():
    return {*python(), *command_line(), *components(), *columns()}


def stored():
    return set(STORED.read_text(encoding="utf-8").splitlines())


# A default that is now spelt otherwise, and still has the same effect: tests/test_crossval.py.
RESPELT = {"train_test_split(test_size=0.25)"}
RESPELT |= {"wdes count --out (required)"}  # it may now be left out beside --explain
# Changed for the users' gain, with a step in the changelog.
RESPELT |= {"plot.hypervolume(1: x='generation')", "plot.convergence(1: x='evaluations')"}
RESPELT |= {"Study.time_to_target(2: x='evaluations')", "plot.ecdf(2: x='evaluations')"}
RESPELT |= {"method milp takes evaluations"}
RESPELT |= {"score_folds(absent='skip')", "compare_stability(absent='skip')"}


if __name__ == "__main__":
    STORED.write_text("".join(f"{line}\n" for line in sorted(stored() | current())), "utf-8")
