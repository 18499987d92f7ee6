from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from matplotlib.figure import Figure

import sparksplit as ss
from tests.support import mixed_table

HOSTILE = '<script>alert("$x^$")</script><img src=x onerror=a()>'


@pytest.fixture(scope="module")
def frame():
    frame = mixed_table(1500).to_pandas().rename(columns={"x": HOSTILE})
    return frame.assign(plan=frame["plan"].replace("pro", HOSTILE), y=frame["y"].map({0: "</style>", 1: HOSTILE}))


def tags(markup):
    found = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(markup)
    return found


def test_every_result_displays_and_data_stays_text(frame):
    ranking, counts = ss.rank(frame, "y", by="plan"), ss.count(frame, "y")
    results = (
        ranking,
        ranking[0],
        ranking.best,
        ranking.best.explain(),
        ss.grow_tree(frame, "y"),
        ss.select(frame, "y"),
        ss.compare(counts, counts),
        ss.fit_bins(frame, "y"),
        ss.fit_bins(frame, "y")["plan"],
        ss.interactions(frame, "y"),
    )
    for markup in [ranking.to_html(), *(result._repr_html_() for result in results)]:
        assert "&lt;script&gt;" in markup
        assert not {tag for tag, _ in tags(markup)} & {"img", "link", "iframe"}
        assert markup.count("<script") == markup.startswith("<!doctype")  # a page's own, and none in a notebook
        assert not any(
            name.startswith("on") or "//" in (value or "")
            for _, attributes in tags(markup)
            for name, value in attributes.items()
        )
        assert markup.count("<style") <= 1


def test_figures_are_matplotlibs(frame, tmp_path):
    ranking = ss.rank(frame, "y")
    for figure, panels in ((ranking.plot(), 1), (ranking[HOSTILE].plot(), 2), (ranking["plan"].plot(), 1)):
        assert isinstance(figure, Figure) and len(figure.axes) == panels
        assert figure._repr_png_().startswith(b"\x89PNG")


def test_five_thousand_features_stay_under_two_megabytes():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(150, 5000))).assign(y=random.integers(0, 8, 150))
    page = ss.rank(frame, "y").to_html()
    assert len(page.encode()) < 2_000_000
    assert "this lists 5,000" in page


@pytest.mark.parametrize("start", [51.5, np.datetime64("2024-01-01T10:00", "us")])
def test_chart_labels_tell_a_narrow_band_apart(start):
    steps = np.arange(2000)
    x = start + (steps * 1.234e-9 if isinstance(start, float) else steps * np.timedelta64(1, "s"))
    mix, curve = ss.rank(pa.table({"x": x, "y": steps > 700}), "y")["x"].plot().axes
    for labels in (mix.get_yticklabels(), curve.get_xticklabels()):
        assert len({label.get_text() for label in labels}) == len(labels) > 2


def test_pages_from_counts_name_their_filter():
    frame = pd.DataFrame({"x": range(200), "y": [0, 0, 1, 0] * 25 + [1, 1, 0, 1] * 25})
    counts = ss.count(frame, "y", where="x != 17")
    for result in (counts.rank(), counts.fit_bins(), ss.compare(counts, counts)):
        assert "x != 17" in result.to_html()
