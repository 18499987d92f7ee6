"""Files as people save them rank as clean ones do, or are refused with the cause and the fix."""

import csv
import gzip
import io
import os
from datetime import date, datetime, timedelta

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sparksplit as ss
from sparksplit.engines.opening import open_data
from sparksplit.options.table import Options
from sparksplit.schema.cell_bytes import CellBytes
from sparksplit.schema.parsers import plain_numbers
from sparksplit.sources.text.column_types import decide
from sparksplit.sources.text.evidence import Evidence, markers_of
from tests.support import assert_same, mixed_table, shared

HEADER = ["amount", "when", "city", "code", "y"]
ROWS = [
    [
        None if n == 7 else (n * 37 % 23 - 6) * 250.25,
        date(2024, 1, 5) + timedelta(n * 9),
        ["Zürich", "Köln, Süd", "Paris"][n % 3],
        f"00{n % 4}",
        ["No", "Yes"][n * 37 % 23 > 9],
    ]
    for n in range(30)
]
CLEAN = pa.table(list(zip(*ROWS, strict=True)), names=HEADER)


def written(number=str, day=str, label=lambda n, y: y, blank="", delimiter=",", **dialect):
    text = io.StringIO()
    rows = [
        [blank if a is None else number(a), day(d), city, code, label(n, y)]
        for n, (a, d, city, code, y) in enumerate(ROWS)
    ]
    csv.writer(text, delimiter=delimiter, **{"lineterminator": "\n"} | dialect).writerows([HEADER, *rows])
    return text.getvalue()


def european(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


SAVED = {
    "clean": written(),
    "semicolons and decimal commas": written(european, delimiter=";"),
    "tabs": written(delimiter="\t"),
    "thousands": written("{:,}".format),
    "spaced thousands": written(lambda value: european(value).replace(".", "\u00a0"), delimiter=";"),
    "accounting": written(lambda value: f"(${-value:,})" if value < 0 else f"${value:,}"),
    "trailing minus": written(lambda value: f"{-value}-" if value < 0 else value),
    "units": written("{} kg".format),
    "exponents": written("{:.8E}".format),
    "all quoted": written(quoting=csv.QUOTE_ALL),
    "space before quotes": written(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "padded": written(" {} ".format, label=lambda n, y: f"{y}\u00a0"),
    "CRLF": written(lineterminator="\r\n"),
    "CR": written(lineterminator="\r"),
    "BOM": written().encode("utf-8-sig"),
    "UTF-16": written(delimiter="\t").encode("utf-16"),
    "Windows-1252": written().encode("cp1252"),
    "decomposed accents": written().replace("ü", "u\u0308", 3),
    "title": "Churn export, 2024\n\n" + written(),
    "padded title": "Report;;;;\n;;;;\n" + written(delimiter=";"),
    "separator hint": "sep=;\n" + written(delimiter=";"),
    "group names": "Money,Time,Place,Place,Outcome\n" + written(),
    "empty rows and columns": written()
    .replace("\n", ",,\n")
    .replace("Paris,002,Yes,,\n", "Paris,002,Yes,,\n   \n,,,,,,\n")
    + ",,,,,,\n\n",
    "repeated header": written().replace("Paris,002,Yes\n", "Paris,002,Yes\n" + ",".join(HEADER) + "\n"),
    "label in capitals": written(label=lambda n, y: y.lower() if n == 3 else y).replace(",y\n", ",Y\n", 1),
    "label spellings": written(label=lambda n, y: {3: y.lower(), 4: y.upper() + " "}.get(n, y)),
    **{f"missing as {marker}": written(blank=marker) for marker in ("NA", "N/A", "?", " ", "-", "#DIV/0!")},
    **{
        form: written(day=f"{{:{form}}}".format)
        for form in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y", "%d-%b-%y")
    },
}


def save(tmp_path, content, name="t.csv"):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return tmp_path / name


@pytest.mark.parametrize("kind", SAVED)
def test_same_ranking_as_the_clean_table(tmp_path, kind):
    assert_same(ss.rank(save(tmp_path, SAVED[kind]), "y"), ss.rank(CLEAN, "y"))


def test_gzip_quoted_newlines_and_comment_signs(tmp_path):
    path = save(tmp_path, gzip.compress(b'x,y\n"a\nb",0\n#c,1\n'), "t.CSV.gz")
    assert [branch.text for branch in ss.rank(path, "y").best.branches] == ["x = #c", "x = a\nb"]


def test_an_accent_far_into_a_windows_file(tmp_path):
    path = save(tmp_path, ("x,y\n" + "plain text,0\n" * 200_000 + "café,1\n").encode("cp1252"))
    assert ss.rank(path, "y").best.branches[0].text == "x = café"


@pytest.mark.parametrize(
    ("content", "message", "settled", "text"),
    [
        ("x,y\n01/02/2024,0\n02/01/2024,1\n", "'x'.*--date-order dmy", {"date_order": "dmy"}, "x <= 2024-01-02"),
        ("x,y\n24/01/15,0\n24/02/28,1\n", "'x'.*--date-order ymd", {"date_order": "ymd"}, "x <= 2024-01-15"),
        ("x;y\n1.234;0\n2.345;1\n", "'x'.*--decimal", {"decimal": "comma"}, "x <= 1234"),
        ('x,y\n"a\nb",0\n\n2\nc,1\n', "Line 5.*--skip-ragged", {"skip_ragged": True}, "x = a\nb"),
        ("x,y\n1,0\n2,1\nTotal,1\n", "'Total'.*--skip-footer 1", {"skip_footer": 1}, "x <= 1"),
        ("x,x,y\n1,1,0\n1,2,1\n", "'x'.*--rename-duplicates", {"rename_duplicates": True}, "x_2 <= 1"),
        ("x,y\nkg,\n1,a\n2,a\n3,b\n4,b\n", "Line 2.*--header-rows 2", {"header_rows": 2}, "x <= 2"),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(tmp_path, content, message, settled, text):
    with pytest.raises(ss.SparksplitError, match=message):
        ss.rank(save(tmp_path, content), "y")
    assert ss.rank(tmp_path / "t.csv", "y", **settled).best.text == text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("x,y\n", "no rows"),
        ("x,y", "no rows"),
        ('x,y\n1,a\n2,"b\n3,c\n4,d\n', "never closed"),
        ("1,2,0\n3,4,1\n", "--no-header"),
        ("a,b\np,n\nq,y\nr,y\n", "not a column"),
    ],
)
def test_unusable_files(tmp_path, content, message):
    with pytest.raises(ss.SparksplitError, match=message):
        ss.rank(save(tmp_path, content), "y")


def test_nothing_is_dropped_or_retyped_in_silence(tmp_path):
    path = save(tmp_path, "Title\nx,country,y\n1,NA,Yes\n,,\n2,NA,Yes\n3,DE,yes\n4,,No\nabout 5,DE,No\n")
    notes = " ".join(ss.rank(path, "y").notes)
    assert all(part in notes for part in ("1 empty", "1 title", "'about 5'", "2 x 'NA'", "'yes' as 'Yes'"))
    kept = ss.rank(path, "y", missing_values={"country": [], "x": ["about 5"]})
    assert (kept["country"].missing, kept["x"].kind) == (1, "numeric")


def test_an_ambiguity_in_an_excluded_column_does_not_matter(tmp_path):
    assert ss.rank(save(tmp_path, "d,x,y\n01/02/2024,1,0\n02/01/2024,2,1\n"), "y", exclude=["d"]).top() == ["x"]


@pytest.mark.parametrize(
    ("name", "options", "rows", "columns", "kinds"),
    [
        ("titanic.csv", {}, 891, 12, {"Age": "numeric", "Ticket": "categorical"}),
        ("Telco-Customer-Churn.csv", {}, 7043, 21, {"TotalCharges": "numeric"}),
        ("bank.csv", {}, 4521, 17, {"pdays": "numeric", "month": "categorical"}),
        ("winequality-red.csv", {}, 1599, 12, {"fixed acidity": "numeric", "density": "numeric"}),
        ("penguins_raw.csv", {}, 344, 17, {"Date Egg": "date", "Body Mass (g)": "numeric"}),
        ("AirQualityUCI.csv", {}, 9357, 15, {"Date": "date", "CO(GT)": "numeric", "PT08.S1(CO)": "numeric"}),
        ("SeoulBikeData.csv", {}, 8760, 14, {"Date": "date", "Temperature(°C)": "numeric"}),
        ("adult.data", {"header": False}, 32_561, 15, {"_c0": "numeric", "_c1": "categorical"}),
        ("zoo.tab", {"header_rows": 3}, 101, 18, {"legs": "numeric"}),
    ],
)
def test_public_tables(name, options, rows, columns, kinds):
    source = open_data(shared(name), Options(**options), spark=False).source
    assert (sum(part.size for part in source.parts), len(source.columns), source.deferred_errors) == (rows, columns, {})
    assert {column.name: column.kind for column in source.columns if column.name in kinds} == kinds


def test_titanic_as_text_and_as_parquet():
    assert_same(ss.rank(shared("titanic.csv"), "Survived"), ss.rank(shared("titanic.parquet"), "Survived"))


def test_workbook(tmp_path):
    openpyxl = pytest.importorskip("openpyxl")
    pytest.importorskip("python_calamine")
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Data")
    for row in (["Export"], [], HEADER, *ROWS):
        sheet.append([None, *row])
    book.save(tmp_path / "t.xlsx")
    assert_same(ss.rank(tmp_path / "t.xlsx", "y"), ss.rank(CLEAN, "y"))
    book.copy_worksheet(sheet)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(ss.SparksplitError, match="--sheet"):
        ss.rank(tmp_path / "t.xlsx", "y")
    with pytest.raises(ss.SparksplitError, match="damaged"):
        ss.rank(save(tmp_path, b"PK\x03\x04 nothing", "bad.xlsx"), "y")


def test_executors_read_a_folder_of_text_by_the_same_rules(spark, tmp_path, monkeypatch):
    frame = mixed_table(90_000).to_pandas()
    frame["late"] = [*range(89_999), 0.5]
    for at, start in enumerate(range(0, 90_000, 30_000)):
        part = frame[start : start + 30_000].astype({"late": int if at < 2 else float})
        part.to_csv(tmp_path / f"{at}.csv", index=False, sep=";", decimal=",")
    assert "in-process" in ss.rank(tmp_path, "y").reader
    monkeypatch.setattr("sparksplit.engines.spark.SparkEngine.is_local", False)
    monkeypatch.setattr("sparksplit.sources.text.delimited.STRETCH_BYTES", 2**19)
    on_spark = ss.rank(tmp_path, "y")
    assert "executors" in on_spark.reader
    assert_same(on_spark, ss.rank(frame, "y"))
    assert_same(on_spark, ss.rank(tmp_path, "y", spark=False))
    pd.DataFrame({"y": [1]}).to_csv(tmp_path / "9.csv", index=False)
    with pytest.raises(ss.SparksplitError, match="9.csv has no column"):
        ss.rank(tmp_path, "y", spark=False)


def typed(cells, parts=1, **settings):
    options, evidence = Options(label="y", **settings), Evidence()
    for start in range(parts):
        part, text = Evidence(), CellBytes(pa.array(cells[start::parts], pa.string()))
        marked = text.among(markers_of("x", options, True, None))
        part.observe(text, marked, plain_numbers(text, marked), False, None)
        evidence.absorb(part)
    typing = decide("x", evidence, options, options.decimal, "point", None)
    return None if typing.deferred_error else typing.apply(pa.array(cells, pa.string())).to_pylist()


@given(st.lists(st.integers(-(10**37), 10**37) | st.integers(-(2**63) - 2, 2**63 + 2), min_size=1))
def test_integers_of_any_size_survive(values):
    assert typed(list(map(str, values))) == values


@given(st.lists(st.floats(allow_nan=False), min_size=1))
def test_floats_survive(values):
    assert typed(list(map(repr, values))) == values


@given(
    st.lists(st.integers(-(10**12), 10**12).map(lambda cents: cents / 100), min_size=1),
    st.sampled_from([",.", ".,", " ,", "'."]),
)
def test_grouped_numbers_survive(values, marks):
    assert typed([f"{value:,.2f}".translate(str.maketrans(",.", marks)) for value in values]) == values


@given(
    st.lists(st.datetimes(datetime(1000, 1, 1)).map(lambda moment: moment.replace(microsecond=0)), min_size=1),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S", "%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d %B %Y %H:%M:%S"]),
)
def test_moments_are_read_rightly_or_refused(values, form):
    assert typed([value.strftime(form) for value in values]) in (values, None)
    assert typed([value.strftime(form) for value in values], date_order="mdy" if "%p" in form else "dmy") == values


@given(
    st.lists(
        st.text("0123456789.,-+/ eE()$%:T", max_size=10).map(str.strip) | st.sampled_from(["NA", "1", "2.5", "1,000"]),
        min_size=1,
    ),
    st.integers(2, 4),
)
def test_any_text_gets_one_type_however_it_is_divided(cells, parts):
    whole = typed(cells)
    assert whole is None or len(whole) == len(cells)
    assert typed(cells, parts) == whole


@pytest.mark.parametrize("delimiter", ['"', "\n", "§"])
def test_a_delimiter_that_cannot_be_parsed_is_refused(tmp_path, delimiter):
    (path := tmp_path / "rows.csv").write_text("x§y\n1§0\n2§1\n", "utf-8")
    with pytest.raises(ss.SparksplitError, match="delimiter must be one ASCII character"):
        ss.rank(path, "y", delimiter=delimiter)


@pytest.mark.parametrize(
    ("encoding", "message"),
    [("utf-8", "Name its encoding"), ("utf-16", "Name its encoding"), ("hex", "must be an encoding")],
)
def test_a_wrong_encoding_is_named_even_if_only_the_header_shows_it(tmp_path, encoding, message):
    (path := tmp_path / "rows.csv").write_text("größe,y\n1,0\n2,1\n", "cp1252")
    with pytest.raises(ss.SparksplitError, match=message):
        ss.rank(path, "y", encoding=encoding)


def test_a_pipe_is_refused(tmp_path):
    os.mkfifo(tmp_path / "rows.csv")
    with pytest.raises(ss.SparksplitError, match="is a pipe.*Save it to a file"):
        ss.rank(tmp_path / "rows.csv", "y")
