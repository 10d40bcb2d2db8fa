import numpy as np
import pytest
import sklearn
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_validate

import wdes_research as wdes

X, Y = np.random.default_rng(0).normal(size=(60, 3)), np.arange(60.0)
GROUPS = np.arange(60) // 4


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("groups", [None, GROUPS])
def test_it_works_in_cross_validate_and_grid_search(data, routing, groups):
    cv = wdes.SegmentationKFold(3, counts=data, random_state=0, effort=0.1)
    given = {} if groups is None else {"groups": groups}
    with sklearn.config_context(enable_metadata_routing=routing):
        passed = {"params": given} if routing else given
        held = cross_validate(Ridge(), X, Y, cv=cv, return_indices=True, **passed)["indices"][
            "test"
        ]
        search = GridSearchCV(Ridge(), {"alpha": [1, 2]}, cv=cv).fit(X, Y, **given)
    expected = wdes.split(data, 3, groups=groups, seed=0, effort=0.1)
    assert [list(test) for test in held] == [list(expected.indices(k)) for k in range(3)]
    assert search.n_splits_ == 3


def test_y_may_be_counts_or_masks_but_not_plain_targets(data):
    cv = wdes.SegmentationKFold(3, n_repeats=2, random_state=np.random.RandomState(0), effort=0.1)
    masks = np.random.default_rng(0).integers(3, size=(60, 4, 4))
    assert [len(list(cv.split(X, y))) for y in (data.counts, masks, list(masks))] == [
        cv.get_n_splits()
    ] * 3
    for y, message in (
        (Y, "Pass counts="),
        (None, "Pass counts="),
        (data.counts[:9], "60 samples"),
    ):
        with pytest.raises(wdes.WdesError, match=message):
            next(cv.split(X, y))


def test_train_test_split_keeps_arrays_together_and_groups_whole(data):
    options = {"counts": data, "test_size": 0.2, "groups": GROUPS, "random_state": 0}
    train, test, _, y_test = wdes.train_test_split(list(range(60)), Y, **options)
    assert (
        len(test) == 12 and test == y_test.tolist() and not set(GROUPS[train]) & set(GROUPS[test])
    )


@pytest.mark.parametrize(
    "sizes",
    [
        {},
        {"test_size": None},
        {"train_size": 0.3},
        {"train_size": 7, "test_size": 0.21},
        {"test_size": 9},
    ],
)
def test_part_sizes_are_those_of_scikit_learn(data, sizes):
    from sklearn.model_selection import train_test_split

    ours = wdes.train_test_split(np.arange(60), counts=data, method="random", shuffle=True, **sizes)
    assert list(map(len, ours)) == list(map(len, train_test_split(np.arange(60), **sizes)))
    with pytest.raises(wdes.WdesError, match="shuffle"):
        wdes.train_test_split(np.arange(60), counts=data, shuffle=False, **sizes)
