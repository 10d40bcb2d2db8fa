"""Errors, warnings, and the checks that word them."""

import difflib
import importlib
import inspect
import math
import numbers
import warnings
from collections.abc import Iterable
from types import FrameType, ModuleType

# What DEAP, pymoo and scikit-learn call our options.
ALIASES = {
    "cxpb": "crossover_prob",
    "mutpb": "mutation_prob",
    "ngen": "generations",
    "mu": "population",
    "pop_size": "population",
    "lambda_": "offspring",
    "n_splits": "folds",
    "n_jobs": "jobs",
    "random_state": "seed",
}


class WdesError(ValueError):
    """Bad input or an impossible request. The message gives the cause and the remedy.

    Examples
    --------
    >>> try:
    ...     wdes.load("nowhere")
    ... except wdes.WdesError as error:
    ...     print(error)
    nowhere does not exist. Give a folder of labels or a count table.
    """


class PluginError(WdesError):
    """A plug-in broke its contract. The message names it.

    Examples
    --------
    >>> try:
    ...     wdes.testing.check_fitness(lambda problem, assignment: np.nan)
    ... except wdes.PluginError as error:
    ...     "returned nan" in str(error)
    True
    """


class WdesWarning(UserWarning):
    """Something doubtful that did not stop the work.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     problem = wdes.Problem([[1, 0], [2, 0]], folds=2)
    >>> caught[0].category is wdes.WdesWarning
    True
    """


def warn(message: str) -> None:
    """Warn at the line of the user's code that called into the package."""
    frame: FrameType | None = inspect.currentframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith("wdes_research."):
        frame = frame.f_back
        level += 1
    warnings.warn(message, WdesWarning, stacklevel=level)


def listing(items: Iterable[object], most: int = 5) -> str:
    """The first few items, and how many more there are."""
    texts = [
        text if len(text) <= 200 else f"{text[:60]}...{text[-120:]}" for text in map(str, items)
    ]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    separator = "; " if any(", " in text for text in texts[:most]) else ", "
    return separator.join(texts[:most]) + rest


def unknown(kind: str, name: object, valid: Iterable[object]) -> WdesError:
    """The error for a wrong name, with the nearest valid one and the rest."""
    names = [str(item) for item in valid]
    meant = ALIASES[str(name)] if ALIASES.get(str(name)) in names else str(name)
    near = difflib.get_close_matches(meant, names, n=1, cutoff=0.5)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    return WdesError(f"Unknown {kind} {name!r}.{hint} Valid names: {listing(names, 40) or 'none'}.")


def refuse_unknown(kind: str, given: Iterable[object], valid: Iterable[object]) -> None:
    """Raise for the first of the given names that is not valid."""
    valid = list(valid)
    for name in given:
        if name not in valid:
            raise unknown(kind, name, valid)


def whole_number(name: str, value: object, least: int, most: int | None = 2**40) -> int:
    """`value` as an int, if it is a whole number of at least `least`, and of a sane size."""
    # Operators check their settings on every call, so the usual case comes first.
    if type(value) is int and least <= value <= (most or value):
        return value
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise WdesError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    if most is not None and int(value) > most:
        raise WdesError(f"{name} is too large. Give at most {most:,}.")
    return int(value)


def number(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    """`value` as a float, if it is finite and lies from `low` to `high`."""
    # Operators check their settings on every call, so the usual case comes first.
    if type(value) is float and low < value < high:
        return value
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise WdesError(f"{name} must be a finite number, not {value!r}.")
    if not low <= float(value) <= high:
        span = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise WdesError(f"{name} must be {span}, not {value!r}.")
    return float(value)


def positive(name: str, value: object) -> float:
    """`value` as a float, if it is finite and above zero."""
    result = number(name, value)
    if result <= 0:
        raise WdesError(f"{name} must be above 0, not {value!r}.")
    return result


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or name the extra that brings it."""
    try:
        return importlib.import_module(module)
    except Exception as error:  # a broken library may raise anything
        lacking = error.name if isinstance(error, ModuleNotFoundError) else None
        if lacking == module.partition(".")[0] or lacking == module:
            raise WdesError(
                f"{purpose} needs {module}, which the {extra!r} extra brings. In the project's "
                f'folder, run: pip install ".[{extra}]"'
            ) from error
        raise WdesError(
            f"{purpose} needs {module}, which is installed but broken ({type(error).__name__}: "
            f'{error}). In the project\'s folder, run: pip install --force-reinstall ".[{extra}]"'
        ) from error
