"""Awkward text is read rightly, or refused with advice that works when followed."""

import re

import pytest

import sparksplit as ss
from tests.support import arff, assert_same, shared

ROWS = [(at * 7 % 13, at % 2, at % 2) for at in range(40)]


def followed(path, label="y"):
    """The ranking with the options that the refusal names."""
    with pytest.raises(ss.SparksplitError) as refusal:
        ss.rank(path, "y")
    options = {name: eval(value) for name, value in re.findall(r"\((\w+)=([^)]+)\)", str(refusal.value))}
    return ss.rank(path, label, **options)


@pytest.mark.parametrize(
    ("header", "row"), [("a,y", "{3},{1},{2}"), ("n,a,y,", "{0},{1},{2}"), ("n,a,y", "{0},{1},{2},")]
)
def test_a_header_with_one_cell_more_or_fewer_that_can_mean_one_thing(tmp_path, header, row):
    (tmp_path / "t.csv").write_text("\n".join([header, *(row.format(*cells, at) for at, cells in enumerate(ROWS))]))
    assert (ss.rank(tmp_path / "t.csv", "y").best.feature, ss.rank(tmp_path / "t.csv", "y").rows) == ("a", 40)


@pytest.mark.parametrize("header", ["a,y", "n,a,y,note"])
def test_one_that_cannot(tmp_path, header):
    (tmp_path / "t.csv").write_text("\n".join([header, *(",".join(map(str, cells)) for cells in ROWS)]))
    ranking = followed(tmp_path / "t.csv", "_c2")
    assert (ranking.best.feature, ranking.rows) == ("_c1", 40)


@pytest.mark.parametrize("row", ["{} {} {}", "  {:>4}   {} {}  "])
def test_spaces(tmp_path, row):
    (tmp_path / "t.txt").write_text("\n".join(row.format(*cells) for cells in [("n", '"a b"', "y"), *ROWS]))
    assert followed(tmp_path / "t.txt").top() == ["a b", "n"]


def test_a_workbook_with_a_dictionary_sheet(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    for cells in [("column", "meaning"), ("y", "the outcome"), ("a", "a switch"), ("n", "a count")]:
        book.active.append(cells)
    sheet = book.create_sheet("data")
    for cells in [("n", "a", "y"), *ROWS]:
        sheet.append(cells)
    book.save(tmp_path / "t.xlsx")
    assert ss.rank(tmp_path / "t.xlsx", "y").rows == 40


@pytest.mark.parametrize(
    ("name", "label"),
    [("credit-g", "class"), ("vote", "Class"), ("soybean", "class"), ("breast-cancer", "Class"), ("labor", "class")],
)
def test_arff(name, label):
    assert_same(
        ss.rank(shared(f"{name}.arff"), label),
        ss.rank(arff(f"{name}.arff"), label),
        ["feature", "kind", "gain", "missing"],
    )


def test_a_row_without_a_label_decides_no_type_and_needs_no_weight(tmp_path):
    rows = "".join(f"{n},{a + 1},{y}\n" for n, a, y in ROWS)
    (tmp_path / "t.csv").write_text(f"n,w,y\n{rows}Second region,,\n{rows}")
    ranking = ss.rank(tmp_path / "t.csv", "y", weight="w")
    assert (ranking["n"].kind, ranking.rows, ranking.unlabelled_rows) == ("numeric", 80, 1)


def test_a_guessed_encoding_is_named(tmp_path):
    (tmp_path / "t.csv").write_bytes(("city,y\n" + "Łódź,1\nKraków,0\n" * 30).encode("cp1250"))
    assert "Windows-1252" in ss.rank(tmp_path / "t.csv", "y").notes[0]
    assert ss.rank(tmp_path / "t.csv", "y", encoding="cp1250").notes == []


def test_arff_quotes_and_sparse_rows(tmp_path):
    head = "@relation r\n@attribute 'a b' string\n@attribute y {1, 2}\n@data\n"
    (tmp_path / "t.arff").write_text(head + """"c, d", 1\n'it\\'s',2\n?,2\n""")
    assert ss.rank(tmp_path / "t.arff", "y")["a b"].bins()["bin"].tolist() == ["it's", "c, d", "(missing)"]
    (tmp_path / "t.arff").write_text(head + "{0 a, 1 2}\n")
    with pytest.raises(ss.SparksplitError, match="sparse"):
        ss.rank(tmp_path / "t.arff", "y")
