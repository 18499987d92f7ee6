"""`interactions` against InterpretML, and what `entity` costs and gains."""

from __future__ import annotations

from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

import sparksplit as ss
from benchmarks.harness import Run, report, seconds, times
from benchmarks.payments import payments

_PLANTED = {("x3", "x17"), ("x8", "x25"), ("x11", "x39")}


def pairs_and_entities(run: Run) -> None:
    _interactions(run)
    _entity_time(run)
    _trees(run)


def _interactions(run: Run) -> None:
    from interpret.utils import measure_interactions

    random = np.random.default_rng(run.seed)
    rows = pd.DataFrame(random.normal(size=(run.rows(1_000_000), 40))).add_prefix("x")
    signal = rows["x0"] + rows["x1"] / 2 + 0.3 * rows["x3"] * rows["x17"]
    signal += 0.6 * ((rows["x8"] > 0) ^ (rows["x25"] > 0)) + ((rows["x11"] > 0.5) & (rows["x39"] > 0.5))
    labels, found = random.logistic(size=len(rows)) < signal - 1, {}
    # It measures what a model of main effects leaves, so it is given one, untimed.
    main_effects = LogisticRegression().fit(rows, labels).decision_function(rows)
    measure = partial(measure_interactions, rows, labels, interactions=3, init_score=main_effects)
    theirs = seconds(lambda: found.update(theirs=measure()), 1, warm=False)
    ours = seconds(lambda: found.update(ours=ss.interactions(rows.assign(y=labels), "y").pairs))
    their_pairs = {(f"x{first}", f"x{second}") for (first, second), _ in found["theirs"]}
    lines = [
        ("measure_interactions", theirs, "", len(their_pairs & _PLANTED), "asked for three"),
        ("sparksplit", ours, times(theirs / ours), len(set(found["ours"][:3]) & _PLANTED), len(found["ours"])),
    ]
    report("Pairs of 1M x 40", ["way", "s", "InterpretML / this", "planted pairs in the top 3", "reported"], lines)


def _entity_time(run: Run) -> None:
    lines = []
    for name, path in (
        ("4M x 40 mixed", run.mixed()),
        ("100k x 1,000 floats", run.table("wide", 100_000, floats=1000)),
        ("4M x 6 floats", run.table("narrow", 4_000_000, floats=6)),
    ):
        table, file = pq.read_table(path), run.folder / "entities.parquet"
        who = pa.array(np.random.default_rng(run.seed).integers(0, len(table) // 20, len(table)))
        pq.write_table(table.append_column("number", who).append_column("text", who.cast(pa.string())), file)
        rank = partial(ss.rank, file, "label", exclude=["number", "text"], spark=False)
        plain, *others = (seconds(partial(rank, entity=entity)) for entity in (None, "number", "text"))
        lines.append((name, plain, *(times(other / plain) for other in others)))
    report("A ranking with entity, in-process", ["table", "plain, s", "a number as entity", "text as entity"], lines)


def _trees(run: Run) -> None:
    rows, new = (payments(run.seed + ahead, run.rows(240_000)) for ahead in (0, 1))
    lines = []
    for way, options in (
        ('rank_by="gain"', {"rank_by": "gain", "exclude": ["loss", "customer_id"]}),
        ("default", {"exclude": ["loss"]}),
        ("entity", {"exclude": ["loss"], "entity": "customer_id"}),
        ("without postcode, employer and merchant", {"exclude": ["loss", "postcode", "employer", "merchant"]}),
    ):
        tree = ss.grow_tree(rows, "fraud", **options)
        own, others = (tree.predict(one)["probability_true"] for one in (rows, new))
        aucs = roc_auc_score(rows["fraud"], own), roc_auc_score(new["fraud"], others)
        lines.append((way, *(f"{auc:.3f}" for auc in aucs), f"{log_loss(new['fraud'], others):.4f}"))
    report("A depth-3 tree on payments", ["tree", "AUC, own rows", "AUC, new customers", "log loss, new"], lines)
