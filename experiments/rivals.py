"""Other tools, each called as its own documentation says. They need the `peers` extra."""

import warnings

import numpy as np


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
    """StratifiedKFold takes one label an image: here the class that it holds most unusually."""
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
