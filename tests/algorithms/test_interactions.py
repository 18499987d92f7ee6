import json
import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss

import sparksplit as ss
from tests.support import mixed_table, write_parquet


def normals(rows, columns, seed=0, shared=0.0):
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, columns)) * math.sqrt(1 - shared) + random.normal(size=(rows, 1)) * shared**0.5
    return pd.DataFrame(values).add_prefix("x"), random


def test_a_pure_xor_among_a_hundred_columns_takes_two_scans(scans):
    frame, _ = normals(3000, 102)
    found = ss.interactions(frame.assign(y=(frame["x7"] > 0) ^ (frame["x90"] > 0)), "y")
    assert found.pairs == [("x7", "x90")] and len(found.to_pandas()) == math.comb(102, 2) and len(scans) == 2
    assert list(found.to_pandas().columns[:5]) == ["first", "second", "score", "p_value", "q_value"]
    grid = found.grid("x90", "x7")
    assert grid.iloc[[0, -1], [0, -1]].to_numpy().round(1).tolist() == [[0, 1], [1, 0]]
    assert grid.index.name == "x90" and np.sum(grid.attrs["rows"]) == 3000


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("weighted", [False, True])
def test_gain_is_what_the_best_additive_model_misses(classes, weighted):
    random = np.random.default_rng(classes)
    a, b, w = random.integers(0, 3, 9000), random.integers(0, 3, 9000), random.lognormal(0, 0.5 * weighted, 9000)
    signal = a - b / 2 + (a == b) + random.logistic(size=9000)
    y = np.digitize(signal, [0, 2][: classes - 1]) if classes else signal
    frame = pd.DataFrame({"a": a.astype(str), "b": b.astype(str), "y": y, "w": w})

    def loss(columns):
        dummies = pd.get_dummies(columns).astype(float)
        if not classes:
            return np.average((LinearRegression().fit(dummies, y, w).predict(dummies) - y) ** 2, weights=w)
        rates = LogisticRegression(C=1e8, tol=1e-9, max_iter=999).fit(dummies, y, w).predict_proba(dummies)
        return log_loss(y, rates, sample_weight=w) / math.log(2)

    (gain,) = ss.interactions(frame, "y", features=["a", "b"], weight="w" if weighted else None).to_pandas()["gain"]
    assert gain == pytest.approx(loss(frame[["a", "b"]]) - loss(frame["a"] + frame["b"]), rel=1e-3)


@pytest.mark.parametrize("shared", [0, 0.5, 0.95])
@pytest.mark.parametrize("scale", ["odds", "rates", "means"])
def test_effects_that_add_up_are_no_interaction(scale, shared):
    frame, random = normals(200_000, 5, shared=shared)
    total = frame.to_numpy() @ [1.5, 1, -0.7, 0.5, 0]
    y = {
        "odds": random.logistic(size=len(frame)) < total - 2,
        "rates": random.random(len(frame)) < 0.02 + 0.2 * (frame["x0"] > 0) + 0.3 * (frame["x1"] > 0.3),
        "means": total + random.normal(size=len(frame)),
    }
    found = ss.interactions(frame.assign(y=y[scale]), "y")
    assert found.pairs == [] and "none says more together" in str(found)


@pytest.mark.parametrize("kind", ["balanced", "rare", "five", "skewed", "weighted"])
def test_noise_is_calibrated(kind):
    frame, random = normals(5000, 40)
    frame = frame.assign(
        **{f"c{at}": random.zipf(1.5, 5000).clip(0, (3, 10, 300)[at % 3]).astype(str) for at in range(15)}
    )
    y = {"rare": random.random(5000) < 0.02, "five": random.integers(0, 5, 5000), "skewed": random.lognormal(size=5000)}
    frame["y"], weight = y.get(kind, random.random(5000) < 0.5), "w" if kind == "weighted" else None
    table = ss.interactions(frame.assign(w=random.lognormal(size=5000)), "y", weight=weight).to_pandas()
    assert (table["p_value"] < 0.05).mean() < 0.08 and table["q_value"].min() > 0.05
    assert table["luck"].sum() == pytest.approx(table["gain"].sum(), rel=0.15)


def test_a_mostly_zero_amount_keeps_levels_for_its_other_values():
    frame, random = normals(60_000, 3)
    frame["claim"] = random.lognormal(size=60_000) * (random.random(60_000) < 0.08)
    flips = (frame["claim"] > 0) * np.sign(frame["claim"] - 1) * np.sign(frame["x1"])
    assert ss.interactions(frame.assign(y=random.logistic(size=60_000) < flips), "y").pairs == [("x1", "claim")]


@pytest.mark.parametrize("options", [{}, {"entity": "age"}, {"label": "x"}])
def test_spark_finds_the_same(spark, tmp_path, options):
    table, options = mixed_table(classes=3), {"label": "y"} | options
    expected, path = ss.interactions(table, **options).to_pandas(), write_parquet(table, tmp_path, 3)
    for data in (path, spark.read.parquet(path).coalesce(2)):
        found = ss.interactions(data, **options).to_pandas()
        pd.testing.assert_frame_equal(found, expected, atol=1e-7)


def test_past_the_limit_the_result_says_how_it_screened(monkeypatch):
    monkeypatch.setattr("sparksplit.algorithms.pairs.MAX_PAIR_FEATURES", 4)
    frame, _ = normals(8000, 12)
    found = ss.interactions(frame.assign(y=frame["x5"] * frame["x9"] + frame["x5"] + frame["x9"]), "y")
    assert found.pairs[0] == ("x5", "x9") and len(found.features) == 4 and "Of 12 features, only the 4" in str(found)


@pytest.mark.parametrize("columns", [{"a": [1, 2, 3, 4]}, {"a": [1] * 4, "b": [2] * 4}, {"a": [1, 2] * 2, "b": "ppqq"}])
def test_tiny_tables(columns):
    found = ss.interactions(pa.table({name: list(own) for name, own in columns.items()} | {"y": [0, 1, 1, 0]}), "y")
    assert found.pairs == [] and json.loads(found.to_json())["rows"] == 4 and "<table" not in found.to_html()


def test_the_command_and_its_page(cli, tmp_path):
    frame, random = normals(4000, 2)
    frame["<kind>"] = random.choice(["<b>", "=1+1", "c", None], 4000)
    frame["y"] = np.where(random.logistic(size=4000) < 3 * frame["x0"] * (frame["<kind>"] == "<b>"), "yes", "no")
    frame.to_csv(path := tmp_path / "t.csv", index=False)
    status, text, _ = cli("interactions", path, "--label", "y", "--positive", "yes", "--report", tmp_path / "r.html")
    assert status == 0 and "effects would give" in " ".join(text.split()) and max(map(len, text.split("\n"))) <= 80
    assert "= &lt;b&gt;" in (tmp_path / "r.html").read_text()
    assert cli("interactions", path, "--label", "y", "--format", "csv")[1].split("\n")[1].startswith("x0,<kind>,")
