import math
from itertools import permutations

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

import sparksplit as ss
from sparksplit.scoring.shuffles import shuffled_tables
from sparksplit.scoring.tails import log_gamma_tail, log_q_values
from tests import brute_force


@pytest.mark.parametrize("shape", [0.01, 0.5, 3, 150, 1e6])
def test_gamma_tail(shape):
    for chance in (0.999, 0.6, 0.3, 1e-3, 1e-200):
        assert log_gamma_tail(shape, stats.gamma.isf(chance, shape)) == pytest.approx(
            math.log(chance), rel=1e-5, abs=2e-3
        )


def test_q_values():
    p = np.random.default_rng(0).random(30) ** 3
    assert np.exp(log_q_values(np.log(p))) == pytest.approx(stats.false_discovery_control(p))


@pytest.mark.parametrize("scale", [1, 10**10])
def test_shuffles_keep_the_margins(scale):
    sizes, totals = np.array([5.0, 1, 0, 30, 14]) * scale, np.array([3.0, 40, 7]) * scale
    tables = shuffled_tables(sizes, totals, 20)
    assert (tables.sum(1) == sizes).all() and (tables.sum(2) == totals).all() and tables.min() >= 0
    assert tables[:, 1, 3].std() > 0


@pytest.mark.parametrize("criterion", ["entropy", "gini"])
def test_luck_of_categories_is_the_mean_over_every_shuffle(criterion):
    x, y = list("aaabbcd"), [0, 0, 1, 1, 1, 2, 0]
    mean = np.mean([brute_force.gain(x, shuffled, criterion) for shuffled in set(permutations(y))])
    assert ss.rank(pa.table({"x": x, "y": y}), "y", criterion=criterion)["x"].luck == pytest.approx(mean)


COLUMNS = {
    "continuous": lambda random, rows: random.normal(size=rows),
    "with missing": lambda random, rows: np.where(random.random(rows) < 0.2, np.nan, random.normal(size=rows)),
    "two-valued": lambda random, rows: random.random(rows) < 0.4,
    "300-valued": lambda random, rows: random.integers(0, 300, rows).astype(str),
    "Zipf": lambda random, rows: random.zipf(1.5, rows).astype(str),
}


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.97, 0.03], [0.4, 0.3, 0.2, 0.1]], ids=str)
@pytest.mark.parametrize("kind", COLUMNS)
def test_unrelated_features_score_about_zero_with_honest_p_values(kind, shares):
    random = np.random.default_rng(5)
    column = pa.array(COLUMNS[kind](random, 3000))
    table = pa.table({f"x{at}": column.take(random.permutation(3000)) for at in range(500)})
    found = ss.rank(table.append_column("y", [random.choice(len(shares), 3000, p=shares)]), "y").to_pandas()
    assert found["luck"].mean() == pytest.approx(found["gain"].mean(), rel=0.15)
    assert 0.02 <= (found["p_value"] < 0.05).mean() <= 0.08


def test_tiny_p_values_stay_ordered_and_readable():
    random = np.random.default_rng(0)
    y = random.integers(0, 2, 100_000)
    table = pa.table({f"x{noise}": y + random.normal(0, noise, len(y)) for noise in (3, 1, 2)} | {"y": y})
    ranking = ss.rank(table, "y", rank_by="p_value")
    assert ranking.top() == ["x1", "x2", "x3"]
    assert ranking["x1"].log10_p_value < ranking["x2"].log10_p_value < -400
    assert ranking["x1"].p_value > 0
    assert f"e{math.floor(ranking['x1'].log10_p_value)}" in str(ranking)


def test_the_interval_covers_the_true_gain():
    random = np.random.default_rng(0)
    y = np.arange(2000) % 2
    table = pa.table({f"x{at}": (y == 1) ^ (random.random(2000) < 0.3) for at in range(400)} | {"y": y})
    found, true = ss.rank(table, "y").to_pandas(), 1 - ss.entropy([3, 7])
    assert 0.92 < ((found["gain_low"] <= true) & (true <= found["gain_high"])).mean() < 0.98
