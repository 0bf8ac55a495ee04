"""Sparse rows, and features joined to their labels, are read a chunk at a time."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import streamlb as sl

ROWS = np.random.default_rng(0).poisson(0.5, size=(50, 4)) * [1, 2, 5, 1]


@pytest.mark.parametrize("form", ["csr_array", "csc_matrix", "coo_matrix", "dok_array"])
def test_sparse_rows_give_the_bits_of_dense_ones(form):
    rows = getattr(scipy.sparse, form)(ROWS)
    assert sl.PowerPCA(passes=12).run(rows).state == sl.PowerPCA(passes=12).run(ROWS).state
    np.testing.assert_array_equal(sl.shuffled(rows)[:], sl.shuffled(ROWS)[:])


def test_sparse_features_are_joined_to_labels_in_little_memory():
    features, labels = scipy.sparse.eye_array(3000, format="csr"), np.arange(3000) % 2
    tracemalloc.start()
    total = sum(block.sum() for block in sl.Source(sl.labelled(features, labels)).blocks())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == 4500
    assert peak < 8 * 3000**2 / 4


def test_labels_go_last_and_are_not_whitened():
    labels = ROWS[:, 0] > 0
    joined = sl.labelled(pd.DataFrame(ROWS), pd.Series(labels))
    np.testing.assert_array_equal(joined[:], np.c_[ROWS, labels])
    np.testing.assert_array_equal(sl.whiten(joined)[:][:, -1], labels)
    np.testing.assert_array_equal(sl.whiten(sl.shuffled(joined))[:][:, -1], sl.shuffled(labels)[:])
    for wrong in (labels[1:], ROWS):
        with pytest.raises(sl.InputError, match="one number for each of the 50 samples"):
            sl.labelled(ROWS, wrong)
