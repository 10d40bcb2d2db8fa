import numpy as np

import wdes_research as wdes
from wdes_research.data.generate import write_masks
from wdes_research.problem.profile import entropy


def test_a_seed_fixes_the_table():
    assert wdes.synthetic(seed=1).hash == wdes.synthetic(seed=1).hash != wdes.synthetic(seed=2).hash


def test_each_control_does_what_it_says():
    def together(cooccurrence):
        held = wdes.synthetic(3000, 10, rarity=0.1, cooccurrence=cooccurrence).counts > 0
        return np.corrcoef(held[:, 3], held[:, 9])[0, 1]

    even, skewed = (entropy(wdes.synthetic(imbalance=i).counts.sum(0)) for i in (0, 2))
    assert even > skewed + 0.5
    assert np.count_nonzero(wdes.synthetic(1000, rarity=0.013).counts[:, -1]) == 13
    assert together(1) > 0.4 > 0.1 > abs(together(0))
    assert wdes.synthetic(groups=17).metadata["group"].nunique() == 17


def test_drawn_masks_have_the_tables_counts(tmp_path):
    data = wdes.synthetic(12, 4, pixels=400)
    write_masks(data, tmp_path, 20)
    assert wdes.load(tmp_path, classes=data.classes).hash == data.hash
