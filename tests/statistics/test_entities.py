import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import stats
from sklearn.metrics import log_loss, roc_auc_score

import sparksplit as ss
from benchmarks.payments import REAL, payments
from sparksplit.counting.entities import entity_folds
from sparksplit.limits import FOLDS
from sparksplit.statistics.tails import log_f_tail
from tests.support import assert_same

DEALT = ("postcode", "employer", "region", "age", "income")


@pytest.fixture(scope="module")
def rows():
    return payments(3, 60_000, 3000, offset=-4)


@pytest.mark.parametrize(("label", "other"), [("fraud", "loss"), ("loss", "fraud")])
def test_what_was_dealt_to_customers_at_random_falls_behind(rows, label, other):
    plain, ranking = (ss.rank(rows, label, exclude=[other], entity=entity) for entity in (None, "customer_id"))
    assert plain["postcode"].rank == 1 and plain["postcode"].p_value < 1e-20
    assert "entity='customer_id'" in plain.notes[-1] and not ranking.notes
    assert set(ranking.top(4)) == set(REAL) and "customer_id" not in ranking
    for name in DEALT:
        assert ranking[name].score < 0.05 * plain["postcode"].score and ranking[name].p_value > 1e-4
    amount = ranking["amount"]
    assert amount.score == pytest.approx(plain["amount"].score, rel=0.15)
    assert amount.gain_low < amount.score < amount.gain_high and amount.luck == pytest.approx(
        amount.gain - amount.score
    )


def test_score_is_what_the_rates_of_other_folds_save():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"who": random.integers(0, 500, 20_000), "kind": random.integers(0, 6, 20_000).astype(str)})
    frame["y"] = random.random(20_000) < 0.1 + 0.1 * frame["kind"].astype(int)
    folds, saved = entity_folds(pa.array(frame["who"]))[0], 0.0
    for fold in range(FOLDS):
        train, test = frame[folds != fold], frame[folds == fold]
        rates = test["kind"].map(train.groupby("kind")["y"].mean())
        saved += len(test) * (log_loss(test["y"], [train["y"].mean()] * len(test)) - log_loss(test["y"], rates))
    assert ss.rank(frame, "y", entity="who")["kind"].score == pytest.approx(saved / 20_000 / math.log(2), rel=1e-3)


@pytest.mark.parametrize("kind", ["rare", "three classes", "skewed", "weighted"])
def test_p_values_of_random_attributes_are_calibrated(kind):
    p_values = []
    for seed in range(2):
        random = np.random.default_rng(seed)
        who = random.integers(0, 600, 6000)
        risk = random.normal(0, 1.3, 600)[who] + random.logistic(size=6000)
        y = {"rare": risk > 4, "three classes": np.digitize(risk, [-1, 2]), "skewed": np.exp(risk / 2)}.get(
            kind, risk > 0
        )
        columns = {f"n{at}": random.normal(size=600)[who] for at in range(100)}
        columns |= {f"c{at}": random.integers(0, (2, 10, 80)[at % 3], 600).astype(str)[who] for at in range(150)}
        weights = {"w": random.lognormal(0, 0.7, 6000)} if kind == "weighted" else {}
        table = pa.table(columns | weights | {"who": who, "y": y})
        p_values += [one.p_value for one in ss.rank(table, "y", entity="who", weight="w" if weights else None)]
    assert 0.02 <= np.mean(np.array(p_values) < 0.05) <= 0.08


@pytest.mark.parametrize("options", [{}, {"label": "loss"}, {"by": "channel", "split": "multiway"}])
def test_every_engine_agrees(rank, rows, options):
    table = pa.Table.from_pandas(rows[:20_000].astype({"customer_id": str}))
    options = {"label": "fraud", "entity": "customer_id"} | options
    assert_same(rank(table, **options), ss.rank(table.take(np.arange(20_000)[::-1]), spark=False, **options))


def test_a_crowded_band_and_a_huge_category_are_judged_by_folds(scans):
    random = np.random.default_rng(0)
    who = random.integers(0, 30_000, 150_000)
    band = np.where(random.random(150_000) < 0.9, random.normal(51.5, 1e-7, 150_000), random.normal(0, 1e3, 150_000))
    item = random.integers(0, 18_000, 150_000)
    risk = random.normal(0, 2, 30_000)[who] + (band > 51.5) + 2 * (item % 2)
    frame = pd.DataFrame({"who": who, "band": band, "home": who.astype(str), "item": item.astype(str)})
    ranking = ss.rank(frame.assign(y=random.logistic(size=150_000) < risk - 1.5), "y", entity="who")
    assert any(request.buckets for request in scans)
    assert ranking["band"].score == pytest.approx(ranking["band"].gain, rel=0.05) and ranking["item"].score > 0.01
    assert ranking["home"].score == 0 and ranking["home"].p_value > 0.01


@pytest.mark.parametrize(
    "values",
    [
        pa.array(range(0, 16 * 3200, 16)),
        pa.array([f"C{number:07}" for number in range(3200)]),
        pa.array([f"C{number}" for number in range(3200)]).dictionary_encode(),
        pa.array(np.arange(3200) / 7),
        pa.array(range(3200), pa.int32()).view(pa.date32()),
    ],
)
def test_entities_spread_evenly_whatever_their_neighbours(values):
    folds, _ = entity_folds(values)
    assert np.bincount(folds, minlength=FOLDS).min() > 130
    assert np.array_equal(entity_folds(values.slice(7, 50))[0], folds[7:57])


def test_rows_without_an_entity_and_too_few_entities(rows):
    guests = rows.assign(customer_id=rows["customer_id"].where(rows["customer_id"] > 20))
    note = ss.rank(guests, "fraud", entity="customer_id").notes[-1]
    assert f"missing in {(rows['customer_id'] <= 20).sum():,} rows" in note
    with pytest.raises(ss.SparksplitError, match="too few distinct values"):
        ss.rank(rows, "fraud", entity="channel")
    with pytest.raises(ss.SparksplitError, match="at most 60 classes"):
        ss.rank(rows, "merchant", entity="customer_id")


def test_an_id_that_never_repeats_is_no_entity(rows):
    for ids in (np.arange(len(rows)), np.arange(len(rows)).astype(str)):
        assert not ss.rank(rows.assign(customer_id=ids), "fraud", exclude=["loss"]).notes


def test_trees_selection_and_pairs_hold_for_new_customers(rows):
    options, new = {"exclude": ["loss"], "entity": "customer_id"}, payments(2, 60_000, 3000, offset=-4)
    tree = ss.grow_tree(rows, "fraud", **options)
    assert set(tree.features) <= set(REAL) and roc_auc_score(new["fraud"], tree.predict(new)["probability_true"]) > 0.6
    assert set(ss.select(rows, "fraud", **options).features) == {*REAL, "hour", "basket"}
    assert ss.interactions(rows, "fraud", **options).pairs == [("hour", "basket")]


@pytest.mark.parametrize(("f", "above", "below"), [(0.3, 1, 15), (4.5, 1, 15), (9e3, 1.4, 21), (1.2, 150, 2250)])
def test_the_tail_of_f(f, above, below):
    assert log_f_tail(f, above, below) == pytest.approx(stats.f.logsf(f, above, below), rel=1e-6)


def test_an_ordered_category_and_a_product_that_fixes_the_label():
    random = np.random.default_rng(0)
    product, size = random.integers(0, 1000, 20_000), random.normal(size=20_000)
    frame = pd.DataFrame({"household": random.integers(0, 2000, 20_000), "product": product.astype(str)})
    frame = frame.assign(size=pd.qcut(size, 3, labels=["S", "M", "L"]), y=product % 3 == 0)
    assert "entity='household'" in ss.rank(frame, "y").notes[-1]
    assert ss.grow_tree(frame, "y", entity="household").features == ["product"]
    assert ss.rank(frame.assign(y=size > 0), "y", entity="household").best.feature == "size"
    blank = frame.assign(household=frame["household"].astype(str).where(size < 1, ""))
    assert f"missing in {(size >= 1).sum():,} rows" in ss.rank(blank, "y", entity="household").notes[-1]
    with pytest.raises(ss.SparksplitError, match="entity and by both"):
        ss.rank(frame, "y", entity="household", by="household")
