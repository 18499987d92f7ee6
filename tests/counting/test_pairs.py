from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from sparksplit.algorithms.pairs import all_pairs, survey
from sparksplit.algorithms.plans import make_plan
from sparksplit.algorithms.targets import with_target
from sparksplit.options.table import FOR_SELECT
from sparksplit.schema.arrays import prepared
from tests.support import mixed_table


@pytest.mark.parametrize("rows", [500, 60_000])  # the second has enough to count two firsts at once
@pytest.mark.parametrize("weight", [None, "w"])
def test_one_scan_gives_every_pair_as_pandas_counts_it(scans, rows, weight):
    random = np.random.default_rng(rows)
    table = mixed_table(rows, classes=3).append_column("w", [random.lognormal(size=rows)])
    table = table.append_column("city", [random.integers(0, 90, rows).astype(str)])
    plan = with_target(make_plan(table, {"label": "y", "weight": weight}, FOR_SELECT, False))
    found = survey(plan)
    tables, strata = all_pairs(plan, found, list(found.levels)), found.totals.statistic.strata
    routed = {name: own.rule.route(prepared(table[name], own.rule.column)) for name, own in found.levels.items()}
    frame = pd.DataFrame(routed).assign(y=table["y"].to_pandas(), w=table["w"].to_numpy() if weight else 1)
    for first, second in permutations(["x", "city", "flag", "plan"], 2):
        cells = tables.table(first, second)[1 if weight else 0]
        expected = np.zeros(cells.shape)
        for (name, a, b), amount in frame.groupby(["y", first, second])["w"].sum().items():
            expected[strata.index(name), a, b] = amount
        np.testing.assert_allclose(cells, expected)
    assert len(scans) == 2
