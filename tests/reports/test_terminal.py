import csv
import io

import numpy as np
import pandas as pd
import pytest
from rich.cells import cell_len

import sparksplit as ss
from sparksplit.reports.layout import wrapped
from sparksplit.reports.spreadsheets import csv_text
from tests.support import mixed_table


@pytest.mark.parametrize("rank_by", ["score", "symmetrical_uncertainty"])
def test_fits_80_columns_and_data_stays_text(rank_by):
    frame = mixed_table(600).to_pandas()
    frame["\x1b[2J\n" + "long " * 40] = frame["y"].map({0: "\x1b]0;title\x07", 1: "宽" * 90})
    frame["y"] = frame["y"].map({0: "\u202eno" * 30, 1: "yes\r"})
    ranking, tree = ss.rank(frame, "y", by="flag", rank_by=rank_by), ss.grow_tree(frame, "y")
    for text in (ranking, ranking[0], ranking.best, ranking.best.explain(), tree, ss.select(frame, "y", k=2)):
        assert all(line.isprintable() and cell_len(line) <= 80 for line in str(text).split("\n"))


def test_bars_are_plain_unless_asked_for():
    ranking = ss.rank(mixed_table(600), "y")
    assert str(ranking).isascii() and "########" in str(ranking)
    assert "████████" in ranking.to_text(blocks=True)


def test_explain_can_be_checked_by_hand():
    frame = pd.DataFrame({"sky": ["sun"] * 5 + ["cloud"] * 4 + ["rain"] * 5, "play": list("yynnnyyyyyyynn")})
    split = ss.rank(frame, "play").best
    text = " ".join(split.explain().split())
    for step in (
        "-5/14 x log2(5/14) - 9/14 x log2(9/14) = 0.9403",
        "sky = rain: n 2/5 = 0.400, y 3/5 = 0.600",
        "4/14 x 0.0000 + 5/14 x 0.9710 + 5/14 x 0.9710 = 0.6935",
        "0.9403 - 0.6935 = 0.2467 bits",
        f"0.2467 - {split.luck:.4f} = {split.score:.4f}",
    ):
        assert step in text
    assert split.sentence == "Where sky is sun, play is n in 60.0% of rows, against 22.2% for the rest."


def test_csv_holds_no_formula():
    cells = ["=1+1", " +1", "-x", "@a", "\t=1", "a;=1", -0.5]
    rows = list(csv.reader(io.StringIO(csv_text([{"=c": cell} for cell in cells], ["=c"]))))
    assert [row[0] for row in rows] == ["'=c", "'=1+1", "' +1", "'-x", "'@a", "\\t=1", "a;'=1", "-0.5"]


def test_cut_cells_keep_their_ends_and_wide_text_its_width():
    x = np.random.default_rng(0).uniform(4e-6, 6e-6, 500)
    names = [f"customer_average_monthly_spend_last_{months}_months" for months in (12, 24)]
    table = str(ss.rank(pd.DataFrame({names[0]: x, names[1]: -x, "y": x > 5e-6}), "y"))
    lines = [line for line in table.split("\n") if ".." in line]
    assert len(lines) == 2 and all("e-06" in line for line in lines) and "2_months" in lines[0]
    assert len(wrapped(["宽 " + "word " * 15])) == 1


def test_categories_that_differ_only_in_the_middle_are_told_apart():
    plans = [f"Enterprise subscription with premium {tier} support, billed by invoice once a year" for tier in "ABC"]
    frame = pd.DataFrame({"plan": np.repeat(plans, 100), "y": np.arange(300) % np.repeat([2, 5, 50], 100) == 0})
    rows = [line for line in repr(ss.rank(frame, "y")["plan"]).splitlines() if " 100 " in line]
    assert sorted(line.split()[0] for line in rows) == ["..A", "..B", "..C"]


def test_the_table_of_an_ordered_label_has_the_rate_that_its_sentence_names():
    quality = [5] * 70 + [6] * 20 + [7] * 10 + [5] * 20 + [6] * 50 + [7] * 30
    frame = pd.DataFrame({"oak": np.repeat(["no", "yes"], 100), "quality": quality})
    text = " ".join(repr(ss.rank(frame, "quality")["oak"]).split())
    assert "6 or more in 80.0% of rows, against 30.0%" in text
    assert "rows 6 or more" in text and "yes 100 80.0%" in text and "no 100 30.0%" in text
