"""A user's constraints: functions of a split that are 0 where they are met."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from wdes_research._utils.arrays import Array
from wdes_research._utils.component import Component
from wdes_research._utils.registry import Registry
from wdes_research._utils.specs import parse_specs
from wdes_research.fitness.plugins import numbers_from, on_assignment
from wdes_research.problem.view import View

CONSTRAINTS = Registry("constraint", "problem", "assignment")
WANTED = "one number: 0 where it is met, and more the further a split is from that"


def constraint_specs(given: Any) -> tuple[Component, ...]:
    """The components in a `constraints` option: one, or a list (`"a,b"` as text)."""
    if isinstance(given, str):
        specs = parse_specs(given)
        return tuple(CONSTRAINTS.resolve((spec.name, spec.parameters)) for spec in specs)
    is_pair = isinstance(given, Sequence) and len(given) == 2 and isinstance(given[1], Mapping)
    if isinstance(given, Sequence) and not (is_pair and "name" not in given[1]):
        return tuple(component for item in given for component in constraint_specs(item))
    return (CONSTRAINTS.resolve(given),)


class Constraints:
    """The constraints of one run. Their genes are the space's."""

    def __init__(self, components: Sequence[Component], problem: View) -> None:
        self.components = [component.start(problem) for component in components]
        self._problem = problem

    def __bool__(self) -> bool:
        return bool(self.components)

    def _violation(self, plugin: Component, genes: Array) -> float:
        answer = on_assignment(plugin, self._problem, genes)
        if isinstance(answer, bool) or getattr(answer, "dtype", None) == np.bool_:
            raise plugin.fault(
                f"returned {answer}, which could mean either 'met' or 'broken'. It must return "
                f"{WANTED}. For a condition that must hold, return 0 if condition else 1"
            )
        if not isinstance(answer, float | int):
            answer = numbers_from(plugin, answer, WANTED)
            if answer.ndim:
                raise plugin.fault(f"returned shape {answer.shape}. It must return {WANTED}")
        if not 0 <= answer < math.inf:
            raise plugin.fault(f"returned {answer}. It must return {WANTED}")
        return float(answer)

    def total(self, genes: Array) -> float:
        """The sum of a split's violations."""
        return sum(self._violation(plugin, genes) for plugin in self.components)

    def by_name(self, genes: Array) -> dict[str, float]:
        """Each constraint's violation. Two lambdas have one name, so the second gets a number."""
        violations: dict[str, float] = {}
        for place, plugin in enumerate(self.components, 1):
            name = f"{plugin} #{place}" if str(plugin) in violations else str(plugin)
            violations[name] = self._violation(plugin, genes)
        return violations
