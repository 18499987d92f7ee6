"""What count tables look like when the labels are shuffled. Seeds are fixed, so results repeat."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from sparksplit.scoring.impurity import Criterion

MOST_SHUFFLED_VALUES = 512
_SHUFFLES = 64
_FEWEST_SHUFFLES = 6
_WORK = 2**17  # cells searched over all shuffles of one table
_DRAWS = 4096
_LARGEST_EXACT_DRAW = 10**9  # numpy's limit for hypergeometric draws

Search = Callable[[np.ndarray], float]


def mean_shuffled_gain(sizes: np.ndarray, totals: np.ndarray, search: Search, candidates: int = 0) -> float:
    """The mean of `search` over tables with these margins. Larger searches vary less, and get fewer shuffles."""
    count = int(np.clip(_WORK // (len(totals) * max(len(sizes), candidates)), _FEWEST_SHUFFLES, _SHUFFLES))
    return float(np.mean([search(table[None]) for table in shuffled_tables(sizes, totals, count)]))


def shuffled_tables(sizes: np.ndarray, totals: np.ndarray, count: int) -> np.ndarray:
    """(shuffle, class, value): the classes are dealt to halves of the values, then to quarters, and so on."""
    generator = np.random.default_rng(0)
    padded = np.zeros(1 << (len(sizes) - 1).bit_length(), np.int64)
    padded[: len(sizes)] = sizes
    tables = np.tile(totals.astype(np.int64)[:, None, None], (1, count, 1))
    while tables.shape[-1] < len(padded):
        first_halves = padded.reshape(tables.shape[-1], 2, -1)[:, 0].sum(-1)
        drawn = _dealt(generator, tables, np.broadcast_to(first_halves, tables.shape[1:]))
        tables = np.stack([drawn, tables - drawn], -1).reshape(len(totals), count, -1)
    return np.ascontiguousarray(tables[..., : len(sizes)].swapaxes(0, 1), np.float64)


def expected_table_gain(
    sizes: np.ndarray, repeats: np.ndarray, totals: np.ndarray, criterion: Criterion, search: Search
) -> float:
    """For many values: search one table that stands for the mean shuffle, with draws in proportion to the rows."""
    rows = sizes * repeats
    reach = (np.arange(_DRAWS) + 0.5) / _DRAWS * rows.sum()
    drawn_sizes = sizes[np.searchsorted(np.cumsum(rows), reach)].astype(np.int64)
    pool = np.tile(totals.astype(np.int64)[:, None], (1, _DRAWS))
    table = _dealt(np.random.default_rng(0), pool, drawn_sizes) * (rows.sum() / _DRAWS / drawn_sizes)
    drawn_impurity = criterion.impurity(table.sum(-1))
    # As a share of the draws' own impurity, a column of unique values comes out at exactly all of it.
    return search(table[None]) / drawn_impurity * criterion.impurity(totals) if drawn_impurity else 0.0


def _dealt(generator: np.random.Generator, pool: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Rows per class (the first axis) in draws of `wanted` rows from `pool`, without replacement."""
    drawn = np.empty_like(pool)
    others = pool.sum(0)
    for index, own in enumerate(pool[:-1]):
        others = others - own
        if max(own.max(), others.max()) < _LARGEST_EXACT_DRAW:
            drawn[index] = generator.hypergeometric(own, others, wanted)
        else:
            size = np.maximum(own + others, 1.0)
            variance = wanted * (own / size) * (others / size) * (1 - wanted / size)
            near = np.rint(generator.normal(wanted * (own / size), np.sqrt(variance)))
            drawn[index] = np.clip(near, np.maximum(wanted - others, 0), np.minimum(own, wanted))
        wanted = wanted - drawn[index]
    drawn[-1] = wanted
    return drawn
