"""The built-in fitness functions."""

import numpy as np

from wdes_research.errors import WdesError, number
from wdes_research.fitness.terms import Terms
from wdes_research.metrics.bound import column_bounds
from wdes_research.metrics.profile import random_profiles
from wdes_research.problem.problem import Problem
from wdes_research.support.arrays import Array
from wdes_research.support.registry import Registry

FITNESS = Registry("fitness", "problem", "assignment")
ARGUMENTS = ("problem",)


def _per_class(problem: Problem) -> Array:
    return problem.class_weights / len(problem.classes)


def _distance(problem: Problem, by_class: Array) -> Terms:
    return Terms(distance=np.pad(by_class, (0, len(problem._owners))))


@FITNESS.builtin("lwd", arguments=ARGUMENTS, weighs_classes=True)
def lwd(problem: Problem) -> Terms:
    """Label Wasserstein Distance in pixels: the paper's fitness."""
    return _distance(problem, _per_class(problem))


@FITNESS.builtin("lwd_relative", arguments=ARGUMENTS, weighs_classes=True)
def lwd_relative(problem: Problem) -> Terms:
    """LWD with each class divided by its mean, so that a rare class has an equal say."""
    return _distance(problem, _per_class(problem) * len(problem.ids) / problem._totals)


@FITNESS.builtin("lwd_cumulative", arguments=ARGUMENTS)
def lwd_cumulative(problem: Problem) -> Terms:
    """LWD as the paper's formula prints it, on cumulative class shares."""
    return Terms(lwd_cumulative=1.0)


@FITNESS.builtin("pld", arguments=ARGUMENTS, weighs_classes=True)
def pld(problem: Problem) -> Terms:
    """Pixel Label Distribution: the error of each class's odds."""
    # With one class it is undefined for every split, and there is nothing to guide.
    return Terms(pld=_per_class(problem)) if len(problem.classes) > 1 else Terms()


@FITNESS.builtin("share_error", arguments=ARGUMENTS, weighs_classes=True)
def share_error(problem: Problem) -> Terms:
    """The relative error of each class's pixel share."""
    return Terms(share_error=_per_class(problem))


@FITNESS.builtin("sd", arguments=ARGUMENTS)
def sd(problem: Problem) -> Terms:
    """Sample Distribution: the error of the fold sizes."""
    return Terms(sd=1.0)


@FITNESS.builtin("missing", arguments=ARGUMENTS, weighs_classes=True)
def missing(problem: Problem) -> Terms:
    """The (class, fold) pairs without a pixel, beyond those that rarity forces."""
    return Terms(missing=problem.class_weights)


@FITNESS.builtin("covariates", arguments=ARGUMENTS)
def covariates(problem: Problem) -> Terms:
    """The distance of the --balance columns from the whole, each over that of random splits."""
    if not problem._balance:
        raise WdesError("The fitness 'covariates' needs columns. Name them with --balance.")
    typical = np.median([list(p.covariates().values()) for p in random_profiles(problem)], axis=0)
    weights = 1 / (np.where(typical > 0, typical, 1) * len(typical))
    return Terms(distance=np.pad(weights[problem._owners], (len(problem.classes), 0)))


@FITNESS.builtin("balanced", arguments=ARGUMENTS, weighs_classes=True, coverage=True)
def balanced(
    problem: Problem, relative: float = 1.0, means: float = 0.1, presence: float = 0.1
) -> Terms:
    """The default: every class in every fold, then lwd and lwd_relative, each over its bound."""
    bounds = column_bounds(problem, problem.sizes)
    classes = len(problem.classes)
    weights = np.zeros(len(bounds))
    for terms, share in (
        (lwd(problem), 1),
        (lwd_relative(problem), number("relative", relative, 0)),
    ):
        scale = (terms.distance * bounds).sum()
        if scale == 0:  # the bound is reached by repeated images
            scale = np.median([terms.value(profile) for profile in random_profiles(problem)])
        weights += terms.distance * share / (scale or 1)
    holders = np.count_nonzero(problem.counts, axis=0)
    return Terms(
        distance=weights,
        mean=number("means", means, 0) * weights[:classes],
        presence=number("presence", presence, 0) * weights[:classes] * problem._totals / holders,
    )
