"""The pages as an analyst meets them, in Chromium."""

import os
import re
import shutil

import numpy as np
import pandas as pd
import pytest

import sparksplit as ss
from benchmarks.days import FAULTS, day_of_rows
from tests.support import mixed_table, priced_table


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with api.sync_playwright() as driver:
        yield (started := driver.chromium.launch(executable_path=program, chromium_sandbox=os.geteuid() != 0))
        started.close()


@pytest.fixture
def show(browser, tmp_path):
    """Opens a result's page, or a file, offline."""
    contexts, errors = [], []

    def opened(result, **settings):
        path = result if isinstance(result, os.PathLike) else tmp_path / f"{len(contexts)}.html"
        if path is not result:
            result.to_html(path)
        contexts.append(browser.new_context(offline=True, **settings))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(path.as_uri())
        return page

    yield opened
    for context in contexts:
        context.close()
    assert errors == []


def top_of(page):
    """The text before the first table."""
    return page.inner_text("body").split(page.inner_text("table"))[0]


@pytest.fixture(scope="module")
def frame():
    return mixed_table(3000).to_pandas()


def test_a_bad_night_opens_with_its_failures_changes_and_dates(show, cli, tmp_path):
    days = [day_of_rows(number, 2000).drop(columns="weekday") for number in (0, 1, 2, 5, 6)]
    rows, store = pd.concat([*days[:-1], FAULTS["fee x 100"](days[-1])]), tmp_path / "store"
    ss.scheduled(rows, "churned", date_column="day", store=store, run_date="2026-03-01..2026-03-06", window=7)
    page = show(
        ss.scheduled(rows, "churned", date_column="day", store=store, run_date="2026-03-07", window=7, fail_on="drift")
    )
    assert page.inner_text("h1") == "2026-03-07: 1 check failed."
    assert "fee: its median rose" in page.inner_text(".ss-failed") and "2026-02-28 to 2026-03-06" in top_of(page)

    line = page.locator(".ss-wide svg path[clip-path]").first.get_attribute("d")
    first, second, _, sixth, _ = map(float, re.findall(r"[ML] ([\d.]+)", line))
    assert line.count("M") == 2 and sixth - first == pytest.approx(5 * (second - first), rel=0.01)

    cli("compare", "--store", store, "--baseline-last", 6, "--report", tmp_path / "c.html")
    page = show(tmp_path / "c.html")
    assert all(
        part in top_of(page) for part in ("Now (2026-03-07)", "(2026-03-01 to 2026-03-06)", "median rose", "PSI, the")
    )
    last_bin = page.locator("details[open] tbody tr").last
    before, now = (bar.bounding_box()["width"] for bar in last_bin.locator("i").all())
    assert now > 5 * before > 0


@pytest.mark.parametrize("command", ["rank", "tree", "select", "interactions", "bins"])
def test_the_top_says_what_was_read(show, cli, frame, tmp_path, command):
    frame.to_csv(tmp_path / "people.csv", index=False)
    words = ["--label", "y", "--where", "plan <> 'pro'", "--exclude", "noise", "--report", tmp_path / "r.html"]
    assert cli(command, tmp_path / "people.csv", *words)[0] == 0
    text = show(tmp_path / "r.html").inner_text("body")[:300]
    assert re.search(r"(?s)Only rows where plan <> 'pro'.*From people.csv, run on \d{4}-.*exclude noise", text)


def test_weighted_shares_are_called_so(show):
    rows = pd.DataFrame({"x": list("aabb"), "y": [0, 1, 0, 1], "w": [300, 100, 100, 300], "n": 50})
    text = top_of(show(ss.rank(rows, "y", weight="w", frequency="n")))
    assert "weighted shares" in text and "75.0% of the weighted rows" in text
    assert "1 in 75.0% by weight; 100 rows" in show(ss.grow_tree(rows, "y", weight="w", frequency="n")).inner_text(
        "body"
    )


def test_eight_hundred_features_can_be_found_sorted_and_opened(show):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.normal(size=(200, 799))).add_prefix("f").assign(order_id=range(200))
    ranking = ss.rank(rows.assign(y=rows["f5"] + random.normal(size=200) > 0), "y")
    assert show(ranking, java_script_enabled=False).locator(".ss-list tbody tr:visible").count() == 800
    page = show(ranking)
    shown = page.locator(".ss-list tbody tr:visible")
    page.check(".ss-controls [type=checkbox]")
    assert shown.count() == 1 and "order_id" in shown.inner_text()
    page.uncheck(".ss-controls [type=checkbox]")
    for _ in range(2):
        page.click("th button:text('p-value')")
    assert "f5\t" in shown.last.inner_text()
    name = ranking[700].name
    page.fill("[type=search]", name.upper())
    page.click(f".ss-list a:text-is('{name}')")
    assert shown.count() < 20 and f"Where {name}" in page.locator("#ss-feature-701[open]").inner_text()


@pytest.mark.parametrize("scripts", [True, False])
def test_print_has_every_detail_and_its_bars(show, scripts):
    random = np.random.default_rng(0)
    page = show(
        ss.rank(pd.DataFrame(random.normal(size=(500, 20))).assign(y=np.arange(500) % 2), "y"),
        java_script_enabled=scripts,
    )
    page.emulate_media(media="print")
    assert (
        page.evaluate("[...document.querySelectorAll('details table')].filter(e => e.checkVisibility()).length") == 20
    )
    assert page.evaluate("getComputedStyle(document.querySelector('.ss-b i')).printColorAdjust") == "exact"


@pytest.mark.parametrize("make", [ss.rank, ss.fit_bins])
@pytest.mark.parametrize("table", [mixed_table, priced_table])
def test_a_bin_table_copies_downloads_and_fits_a_phone(show, make, table):
    page = show(make(table(3000), "y"), viewport={"width": 360, "height": 700})
    bins = page.locator("details table").first
    lines, columns = bins.inner_text().strip("\n").split("\n"), bins.locator("th").count()
    assert len(lines) == bins.locator("tr").count() and {line.count("\t") for line in lines} == {columns - 1}
    assert (
        bins.locator("th:visible").count() == columns and page.evaluate("document.documentElement.scrollWidth") <= 360
    )
    with page.expect_download() as download:
        page.locator("a[download]").first.click()
    saved = pd.read_csv(download.value.path())
    assert saved["rows"][: len(lines) - 1].tolist() == [int(line.split("\t")[1].replace(",", "")) for line in lines[1:]]


@pytest.mark.parametrize("options", [{"criterion": "entropy"}, {"label_bins": 4}])
def test_classes_with_an_order_keep_it(show, frame, options):
    quality = (5.5 + frame["x"].fillna(0) + frame["noise"] - 0.5).round().clip(3, 8).astype(int)
    ranking = ss.rank(frame.assign(y=quality), "y", **options)
    page = show(ranking)
    assert re.search(r"x is above .* y tends to be higher: it is .* or more", page.inner_text(".ss-lead"))
    legend = page.locator("svg").first
    names = legend.locator("rect + text").all_text_contents()
    reds = [
        int(one.get_attribute("fill")[1:3], 16) - int(one.get_attribute("fill")[5:], 16)
        for one in legend.locator("rect").all()
    ]
    assert names == list(map(str, ranking.classes)) and reds == sorted(reds)


@pytest.mark.parametrize("feature", ["x", "flag"])
def test_an_effect_that_flips_between_segments(show, frame, feature):
    rows = frame.assign(side=np.where(frame["noise"] < 0.5, "north", "south"))
    rows["y"] = (rows[feature] > 0) ^ (rows["side"] == "north") ^ (rows.index % 10 == 0)
    page = show(ss.rank(rows, "y", by="side", features=[feature, "age"]))
    assert f"The effect of {feature} flips" in top_of(page)
    first, second = (row.split("\t")[3:] for row in page.locator("h2 + div tbody tr").all_inner_texts())
    assert first[0] != second[0] and all(float(own[1][:-1]) > 80 > 20 > float(own[2][:-1]) for own in (first, second))
    assert "flips" not in str(ss.rank(frame.assign(side=rows["side"]), "y", by="side"))


def test_any_row_can_be_followed_down_a_tree(show, frame):
    rows = frame.assign(shop=[f"shop {age}" for age in frame["age"]]).drop(columns="age")
    page = show(ss.grow_tree(rows.assign(y=np.where(rows["y"], "yes", "no")), "y", max_depth=6, rank_by="gain"))
    text = page.locator(".ss-tree").text_content()
    assert all(re.search(rf"{shop}\b", text) for shop in set(rows["shop"])) and "1 rows" not in re.findall(
        r"[\d,]+ rows", text
    )
    figures = page.locator(".ss-figures").all_inner_texts()
    assert len(figures) > 40 and all("yes in" in one for one in figures)
    assert "of 1 row)" in show(ss.grow_tree(rows[:30], "y", rank_by="gain", max_depth=9, split="auto")).inner_text(
        "body"
    )


def test_a_leak_and_a_moved_id_are_explained_beside_the_headline(show, frame):
    customers = np.arange(3000) // 10
    rows = frame.assign(y=customers % 3 == 0, customer_id=customers.astype(str))
    text = top_of(show(ss.rank(rows.assign(refund=rows["y"]), "y")))
    assert "refund may be a leak" in text and "Moved below weaker features: customer_id" in text


def test_long_names_can_be_told_apart(show, frame):
    plans = {old: f"Enterprise Subscription {old} (billed yearly in advance)" for old in ("basic", "trial", "pro")}
    page = show(ss.rank(frame.assign(plan=frame["plan"].replace(plans)), "y", features=["plan"]))
    names = page.locator("svg text[text-anchor=end]").all_text_contents()
    assert all(any(old in name for name in names) for old in plans)


def test_terms_thresholds_and_what_one_cut_misses(show, frame):
    rows = frame.assign(y=(frame["x"].abs() > 1) ^ (frame.index % 10 == 0))
    ranking = ss.rank(rows, "y")
    text = show(ranking).inner_text("body")
    assert all(part in text for part in ("Lift is", "WoE, the", "941st decimal", "One cut misses", "U-shaped"))
    shown = re.search(r"x <= (\S+)", ranking.best.text)[1]
    assert len(shown) < 8 and (rows["x"] <= float(shown)).sum() == (rows["x"] <= ranking.best.threshold).sum()


@pytest.mark.parametrize(("scheme", "ink"), [("light", "rgb(0, 0, 0)"), ("dark", "rgb(255, 255, 255)")])
def test_charts_follow_the_theme_and_styles_stay_inside(show, frame, scheme, ink):
    ranking = ss.rank(frame, "y")
    page = show(ranking, color_scheme=scheme, viewport={"width": 360, "height": 700})
    assert page.evaluate("getComputedStyle(document.querySelector('svg text')).fill") == ink
    assert 300 < page.locator("svg").first.bounding_box()["width"] <= 360
    styles = """[...document.querySelectorAll('#own td, #own h1')]
        .map(e => ['padding', 'font', 'border'].map(p => getComputedStyle(e)[p]))"""
    page.set_content("<div id=own><h1>h</h1><table><tr><td>cell</table></div><div id=cell></div>")
    before = page.evaluate(styles)
    page.evaluate("markup => { document.getElementById('cell').innerHTML = markup }", ranking._repr_html_())
    assert page.evaluate(styles) == before


@pytest.mark.parametrize("command", ["rank", "compare"])
def test_a_failed_check_and_the_filter_open_the_page(show, cli, tmp_path, command):
    rows = pd.DataFrame({"x": np.arange(2000) % 50, "y": np.arange(2000) % 2})
    rows.assign(copy=rows["y"]).to_parquet(tmp_path / "now.parquet")
    rows.assign(copy=rows["y"], x=rows["x"] + 30).to_parquet(tmp_path / "before.parquet")
    paths = [tmp_path / "now.parquet", tmp_path / "before.parquet"][: 1 + (command == "compare")]
    check = "leak" if command == "rank" else "psi>0.25"
    options = ["--label", "y", "--where", "x > 3", "--fail-on", check, "--report", tmp_path / "r.html"]
    assert cli(command, *paths, *options)[0] == 3
    top = top_of(show(tmp_path / "r.html"))
    assert ("Failed checks" in top, "Only rows where x > 3" in top, "now.parquet" in top) == (True, True, True)
