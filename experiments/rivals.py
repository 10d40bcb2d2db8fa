"""Other tools, each called as its own documentation says. They need the `peers` extra."""

import warnings

import numpy as np
from scipy.spatial.distance import cdist

import wdes_research as wdes


def splitkit_folds(data, ratios, seed, grouped=False, **options):
    """A part name for each image, from splitkit."""
    import splitkit

    frame = data.to_frame().reset_index()
    total = sum(ratios.values())
    found = splitkit.split(
        frame,
        {name: ratio / total for name, ratio in ratios.items()},
        group_col="group" if grouped else "id",
        count_cols=list(data.classes),
        seed=seed,
        **options,
    )
    folds = np.empty(len(data), object)
    for name, rows in found.indices.items():
        folds[rows] = name
    return folds


def _from_splitter(splitter, images, labels):
    folds = np.empty(images, int)
    for k, (_, held) in enumerate(splitter.split(np.zeros(images), labels)):
        folds[held] = k
    return folds


def iterative_folds(data, folds, seed):
    """iterative-stratification, on which classes each image holds."""
    from iterstrat.ml_stratifiers import MultilabelStratifiedKFold

    splitter = MultilabelStratifiedKFold(folds, shuffle=True, random_state=seed)
    return _from_splitter(splitter, len(data), data.counts > 0)


def one_label(data):
    """StratifiedKFold takes one label per image: here the class that it holds most unusually."""
    return (data.counts / data.counts.sum(axis=0)).argmax(axis=1)


def sklearn_folds(data, folds, seed):
    """scikit-learn's StratifiedKFold."""
    from sklearn.model_selection import StratifiedKFold

    splitter = StratifiedKFold(folds, shuffle=True, random_state=seed)
    with warnings.catch_warnings(action="ignore"):  # it warns of labels rarer than the folds
        return _from_splitter(splitter, len(data), one_label(data))


def splitkit_cost(data, folds):
    """splitkit's objective, by its own scorer: the error of class totals, rare classes first."""
    import splitkit

    ratios = np.ones(folds.max() + 1)
    return splitkit.evaluate(splitkit.GroupedDataset.from_counts(data.counts), folds, ratios)


def _share_error(marks, folds):
    shares = [marks[folds == k].mean(axis=0) for k in range(folds.max() + 1)]
    return np.abs(shares - marks.mean(axis=0)).mean()


def presence_error(data, folds):
    """What iterative stratification evens out: the share of images that hold each class."""
    return _share_error(data.counts > 0, folds)


def label_error(data, folds):
    """What StratifiedKFold evens out: the share of images with each label."""
    labels = one_label(data)
    return _share_error(labels[:, None] == np.unique(labels), folds)


def _points(data):
    counts = data.counts[:, data.counts.std(axis=0) > 0]
    return (counts - counts.mean(axis=0)) / counts.std(axis=0)


def energy(data, folds):
    """What twinning and anticlustering minimise, straight from its definition."""
    distance = cdist(*[_points(data)] * 2)
    inside = [folds == k for k in np.unique(folds)]
    parts = [2 * distance[own].mean() - distance[np.ix_(own, own)].mean() for own in inside]
    return np.mean(parts) - distance.mean()


def exchange_folds(data, folds, seed):
    """Anticlustering's exchange (Papenberg and Klau 2021), repeated until no swap gains.

    Its makers' package is for R, so this is the method written from their paper.
    """
    distance = cdist(*[_points(data)] * 2)
    everyone = np.arange(len(data))
    own = np.random.default_rng(seed).permutation(len(data)) % folds
    to_fold, swapped = np.array([distance[own == k].sum(axis=0) for k in range(folds)]), True
    while swapped:
        swapped = False
        for i in everyone:
            a = own[i]
            gain = to_fold[own, i] - to_fold[a, i] + to_fold[a] - to_fold[own, everyone]
            gain = np.where(own == a, 0, gain - 2 * distance[i])
            if gain[j := gain.argmax()] > 1e-9:
                to_fold[a] += distance[j] - distance[i]
                to_fold[own[j]] -= distance[j] - distance[i]
                own[i], own[j], swapped = own[j], a, True
    return own


def twinning_folds(data, folds, seed):
    """Data twinning (Vakayil and Joseph 2022), by its makers' package."""
    import twinning

    with wdes.seeded(seed):
        return twinning.multiplet(np.ascontiguousarray(_points(data)), folds).astype(int)
