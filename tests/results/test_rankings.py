import json
import pickle

import numpy as np
import pytest

import sparksplit as ss
from tests import brute_force
from tests.support import mixed_table


@pytest.fixture(scope="module")
def ranking():
    return ss.rank(mixed_table(), "y")


def test_table_and_json(ranking):
    table, plain = ranking.to_pandas(), json.loads(ranking.to_json())
    leading = "rank feature kind score gain gain_bound exact gain_ratio p_value split missing flags"
    assert " ".join(table.columns[:12]) == leading
    assert list(plain) == ["label", "rows", "classes", "features"]
    assert plain["features"] == table.to_dict("records")
    assert table["feature"].tolist()[:2] == ranking.top(2) == ["x", "plan"]
    assert pickle.loads(pickle.dumps(ranking)).to_json() == ranking.to_json()


def test_to_spark(spark, ranking):
    assert [row.asDict() for row in ranking.to_spark().collect()] == ranking.records()


def test_an_unknown_feature_suggests_the_nearest(ranking):
    with pytest.raises(ss.SparksplitError, match="Did you mean 'plan'"):
        ranking["plans"]


def test_evaluate_scores_the_same_splits_on_other_rows(ranking):
    assert ranking.evaluate(mixed_table())["holdout_gain"].tolist() == pytest.approx([f.gain for f in ranking])
    holdout = mixed_table(2000, seed=1).to_pandas().astype({"age": float})
    scored = ranking.evaluate(holdout).set_index("feature")["holdout_gain"]
    for name in ("x", "age", "noise"):
        split = ranking[name].split
        left = np.where(holdout[name].isna(), split.fork.if_missing == 0, holdout[name] <= split.threshold)
        assert scored[name] == pytest.approx(
            brute_force.gain(left.tolist(), holdout["y"].tolist(), "entropy"), abs=1e-12
        )


def test_evaluate_exposes_an_id():
    frames = [mixed_table(500, seed).to_pandas().assign(id=[f"{seed}-{row}" for row in range(500)]) for seed in (0, 1)]
    row = ss.rank(frames[0], "y").evaluate(frames[1]).iloc[-1]
    assert (row["feature"], row["gain"] > 0.9, row["holdout_gain"]) == ("id", True, 0)


def test_no_view_starts_a_job(spark, jobs):
    ranking = ss.rank(spark.createDataFrame(mixed_table(300).to_pandas()), "y", by="flag")
    views = (
        ranking.to_html,
        ranking.__repr__,
        ranking.plot,
        ranking["x"].plot,
        ranking["x"].bins,
        ranking.best.explain,
    )
    assert jobs(lambda: [view() for view in views]) == 0
    assert jobs(spark.range(3).count) > 0
