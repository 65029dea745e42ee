"""Sums and ranks within groups of candidates."""

import numpy as np
from numpy.typing import NDArray

from emodels_pipeline.document.table import Floats
from emodels_pipeline.models.features.tokens import Ints


def signed_log(values: NDArray[np.number]) -> Floats:
    return np.asarray(np.sign(values) * np.log1p(np.abs(values)), np.float32)


def group_sums(keys: Ints, values: NDArray[np.number] | NDArray[np.bool_]) -> Floats:
    """Give each entry the sum of the values of all entries with its key."""
    groups = np.unique(keys, return_inverse=True)[1]
    return np.bincount(groups, values.astype(float))[groups].astype(np.float32)


def group_ranks(keys: Ints, order: NDArray[np.number]) -> Ints:
    """Give each entry its rank by `order` among the entries with its key."""
    ordered = np.lexsort((order, keys))
    ranks = np.empty(len(keys), np.int64)
    ranks[ordered] = np.arange(len(keys)) - np.searchsorted(keys[ordered], keys[ordered])
    return ranks
