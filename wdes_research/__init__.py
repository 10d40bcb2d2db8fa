"""Stratified splits of image-segmentation datasets, and a DEAP framework for research on them.

Names are imported on first use, so that importing the package loads no heavy library.
"""

import importlib
from typing import TYPE_CHECKING, Any

from wdes_research.version import __version__ as __version__

if TYPE_CHECKING:
    from wdes_research import datasets as datasets
    from wdes_research import plot as plot
    from wdes_research import testing as testing
    from wdes_research._utils.seeding import seeded as seeded
    from wdes_research.auditing import audit as audit
    from wdes_research.crossval import SegmentationKFold as SegmentationKFold
    from wdes_research.crossval import train_test_split as train_test_split
    from wdes_research.data.counts import from_counts as from_counts
    from wdes_research.data.dataset import Dataset as Dataset
    from wdes_research.data.generate import synthetic as synthetic
    from wdes_research.data.loading import load as load
    from wdes_research.data.memory import from_masks as from_masks
    from wdes_research.errors import PluginError as PluginError
    from wdes_research.errors import WdesError as WdesError
    from wdes_research.errors import WdesWarning as WdesWarning
    from wdes_research.exporting import export as export
    from wdes_research.leakage import find_duplicates as find_duplicates
    from wdes_research.operators.kinds import make_operator as make_operator
    from wdes_research.plugins import register_crossover as register_crossover
    from wdes_research.plugins import register_fitness as register_fitness
    from wdes_research.plugins import register_initial as register_initial
    from wdes_research.plugins import register_local_search as register_local_search
    from wdes_research.plugins import register_method as register_method
    from wdes_research.plugins import register_mutation as register_mutation
    from wdes_research.plugins import register_reader as register_reader
    from wdes_research.plugins import register_selection as register_selection
    from wdes_research.plugins import register_survival as register_survival
    from wdes_research.problem.problem import Problem as Problem
    from wdes_research.results.audit import Audit as Audit
    from wdes_research.results.result import Result as Result
    from wdes_research.results.stored import load_result as load_result
    from wdes_research.scores.confusion import confusion_matrix as confusion_matrix
    from wdes_research.scores.folds import FoldScores as FoldScores
    from wdes_research.scores.models import image_influence as image_influence
    from wdes_research.scores.models import score_spread as score_spread
    from wdes_research.scores.scoring import compare_models as compare_models
    from wdes_research.scores.scoring import score_folds as score_folds
    from wdes_research.splitting import split as split
    from wdes_research.studies.ablation import ablate as ablate
    from wdes_research.studies.analysis.path import AblationPath as AblationPath
    from wdes_research.studies.analysis.stability import Stability as Stability
    from wdes_research.studies.analysis.study import Study as Study
    from wdes_research.studies.analysis.tuning import Tuning as Tuning
    from wdes_research.studies.paths import ablation_path as ablation_path
    from wdes_research.studies.repeating import rerun as rerun
    from wdes_research.studies.stability import compare_stability as compare_stability
    from wdes_research.studies.stability import load_stability as load_stability
    from wdes_research.studies.store import load_study as load_study
    from wdes_research.studies.tuning import tune as tune
    from wdes_research.toolbox.build import make_toolbox as make_toolbox

_HOMES = {
    "ablation_path": "studies.paths",
    "AblationPath": "studies.analysis.path",
    "rerun": "studies.repeating",
    "find_duplicates": "leakage",
    "Tuning": "studies.analysis.tuning",
    "tune": "studies.tuning",
    "make_operator": "operators.kinds",
    "register_survival": "plugins",
    "register_local_search": "plugins",
    "register_initial": "plugins",
    "audit": "auditing",
    "register_crossover": "plugins",
    "register_fitness": "plugins",
    "register_method": "plugins",
    "register_mutation": "plugins",
    "register_selection": "plugins",
    "register_reader": "plugins",
    "export": "exporting",
    "split": "splitting",
    "SegmentationKFold": "crossval",
    "train_test_split": "crossval",
    "from_counts": "data.counts",
    "Dataset": "data.dataset",
    "synthetic": "data.generate",
    "load": "data.loading",
    "from_masks": "data.memory",
    "PluginError": "errors",
    "WdesError": "errors",
    "WdesWarning": "errors",
    "Problem": "problem.problem",
    "Result": "results.result",
    "load_result": "results.stored",
    "Study": "studies.analysis.study",
    "Audit": "results.audit",
    "seeded": "_utils.seeding",
    "ablate": "studies.ablation",
    "load_study": "studies.store",
    "score_folds": "scores.scoring",
    "confusion_matrix": "scores.confusion",
    "compare_stability": "studies.stability",
    "FoldScores": "scores.folds",
    "Stability": "studies.analysis.stability",
    "compare_models": "scores.scoring",
    "score_spread": "scores.models",
    "image_influence": "scores.models",
    "load_stability": "studies.stability",
    "make_toolbox": "toolbox.build",
}
_MODULES = ("datasets", "plot", "testing")
__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
