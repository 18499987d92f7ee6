from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import sparksplit as ss


def information_value(bins):
    shares = bins / bins.sum(0)
    return ((shares[:, 1] - shares[:, 0]) * np.log(shares[:, 1] / shares[:, 0])).sum()


def information_gain(bins):
    return ss.information_gain(bins)


def variance_removed(bins):
    means = bins @ np.arange(bins.shape[1]) / bins.sum(1)
    return np.average((means - np.average(means, weights=bins.sum(1))) ** 2, weights=bins.sum(1))


def exhaustive(counts, measure, most, least, signs):
    """`counts` is (value, class). The rate is that of the last class, or else the mean."""
    best = 0.0
    for size in range(1, most):
        for starts in combinations(range(1, len(counts)), size):
            bins = np.add.reduceat(counts, [0, *starts])
            amounts = bins @ np.arange(bins.shape[1]) if measure is variance_removed else bins[:, -1]
            steps = np.diff(amounts / bins.sum(1))
            follows_trend = any(sign == 0 or (sign * steps > 1e-10).all() for sign in signs)
            if bins.sum(1).min() >= least * counts.sum() - 1e-9 and follows_trend:
                best = max(best, measure(bins))
    return best


@given(
    st.integers(0, 10**6),
    st.integers(2, 9),
    st.sampled_from([information_value, information_gain, variance_removed]),
    st.integers(2, 5),
    st.sampled_from([0, 0.05, 0.2]),
    st.sampled_from([("auto", (1, -1)), ("ascending", (1,)), ("descending", (-1,)), (None, (0,))]),
    st.sampled_from(["frequency", "weight"]),
)
@example(1192, 3, information_gain, 2, 0, ("auto", (1, -1)), "frequency")  # the best cut leaves the rate level
def test_the_program_equals_exhaustive_search(seed, values, measure, most, least, trend, role):
    counts = np.random.default_rng(seed).integers(1, 30, (values, 2 if measure is information_value else 3))
    rows = pd.DataFrame([(x, y, n) for (x, y), n in np.ndenumerate(counts)], columns=list("xyn"))
    options = {"criterion": "variance"} if measure is variance_removed else {"positive": counts.shape[1] - 1}
    own = ss.fit_bins(rows, "y", max_bins=most, min_bin=least, monotonic=trend[0], **options, **{role: "n"})["x"]
    found = own.information_value if measure is information_value else own.gain
    assert found == pytest.approx(exhaustive(counts, measure, most, least, trend[1]), abs=1e-9)


@given(st.integers(0, 10**6), st.integers(2, 6), st.integers(2, 3))
def test_categories_get_the_best_of_all_groupings(seed, values, most):
    counts = np.random.default_rng(seed).integers(1, 30, (values, 2))
    rows = pd.DataFrame([(f"v{x}", y, n) for (x, y), n in np.ndenumerate(counts)], columns=list("xyn"))
    groupings = (np.array(groups) for groups in np.ndindex(*[most] * values))
    best = max(information_value(np.array([counts[g == at].sum(0) for at in set(g)])) for g in groupings)
    own = ss.fit_bins(rows, "y", frequency="n", max_bins=most, min_bin=0)["x"]
    assert own.information_value == pytest.approx(best, abs=1e-9)


def test_a_sharp_step_among_many_values_is_found_exactly():
    random = np.random.default_rng(0)
    x = np.repeat(np.arange(3000), 20)
    y = random.random(len(x)) < np.where(x <= 1234, 0.02, 0.9)
    assert ss.fit_bins(pd.DataFrame({"x": x, "y": y}), "y", max_bins=2)["x"].cuts == [1234]
