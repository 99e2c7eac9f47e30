"""Measures chart labels in Chromium, which renders them in the page's own font."""

from importlib.resources import files
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from geoab_tasks.reports import charts, maps
from geoab_tasks.reports.labels import format_label
from tests.browsers import launch_browser
from tests.reports.support import list_label_faults


@pytest.fixture(scope="module")
def page():
    with sync_playwright() as playwright:
        yield launch_browser(playwright).new_page()


def show_charts(page, svgs):
    stylesheet = files("geoab_tasks.reports").joinpath("templates/frame.css").read_text()
    figures = "".join(f'<div class="chart">{svg}</div>' for svg in svgs)
    page.set_content(f"<style>{stylesheet}</style><main>{figures}</main>")


@pytest.mark.parametrize("data_set", ["recruit", "chicago_l", "olist"])
def test_long_real_names_are_neither_cut_off_nor_overlapping(page, shared_data, data_set):
    locations = pd.read_csv(shared_data / data_set / "locations.csv.gz")
    locations["size"] = locations["name"].str.len()
    names = locations.nlargest(8, "size")["name"].to_numpy()
    table = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (8, 8)), names, names)
    estimates = pd.DataFrame({"estimate": 0.1, "low": -0.25, "high": 1.5}, names)
    groups = np.resize(names[:3], len(locations))
    show_charts(
        page,
        [
            maps.draw_location_map(locations.assign(group=groups).dropna(subset="latitude")),
            charts.draw_bars(table.iloc[0] * 1e6),
            charts.draw_grouped_bars(table.iloc[:3, :2] * 1e3),
            charts.draw_intervals(estimates),
            charts.draw_heatmap(table),
            charts.draw_heatmap(table.set_axis(range(8), axis=1), wide=False),
            charts.draw_lines(table.reset_index(drop=True).iloc[:, :3] * 1e4),
        ],
    )
    assert list_label_faults(page) == []


def test_dense_ticks_marks_and_cells_are_neither_cut_off_nor_overlapping(page):
    series = pd.DataFrame({"orders": range(180)}, pd.date_range("2025-10-01", periods=180))
    marks = {f"Wave {day}": series.index[day] for day in (0, 7, 14, 172, 179)}
    show_charts(
        page,
        [
            charts.draw_lines(series, marks=marks),
            *(charts.draw_lines(series.head(count)) for count in (1, 5, 10, 14, 35, 70)),
            charts.draw_bars(pd.Series(1.0, range(100, 150))),
            charts.draw_heatmap(
                pd.DataFrame(-0.44, ["a" * 70], range(20)), scale="percent", digits=0
            ),
        ],
    )
    assert list_label_faults(page) == []


def test_measurement_detects_faults(page):
    texts = '<text y="20">first</text><text y="22">second</text><text x="190" y="50">third</text>'
    show_charts(page, [f'<svg width="200" height="60">{texts}</svg>'])
    assert list_label_faults(page) == ["second overlaps first", "third is cut off"]


def test_colors_follow_dark_mode_on_screen_but_not_in_print(page):
    show_charts(page, [charts.draw_bars(pd.Series({"a": 1}), horizontal=True)])
    fills = []
    for media in ("screen", "print"):
        page.emulate_media(color_scheme="dark", media=media)
        fills.append(
            page.get_by_text("a", exact=True).evaluate("text => getComputedStyle(text).fill")
        )
    page.emulate_media(color_scheme="light", media="screen")
    assert fills == ["rgb(231, 235, 242)", "rgb(28, 36, 51)"]


def test_truncated_names_with_a_common_prefix_each_have_their_tooltip():
    names = [f"{'<Long> & name ' * 6}{number}" for number in (1, 2)]
    svg = charts.draw_bars(pd.Series(1, [*names, "Short"]))
    assert [title.text for title in ElementTree.fromstring(svg).findall(".//{*}title")] == names


@pytest.mark.parametrize(
    ("name", "max_lines", "expected"),
    [
        (" New\n York ", 1, "New York"),
        ("Rio Grande do Sul", 1, "Rio Grand…"),
        ("Rio Grande do Sul", 2, "Rio Grande\ndo Sul"),
        ("東京都渋谷区渋谷", 1, "東京都渋…"),
    ],
)
def test_label_is_wrapped_and_then_truncated(name, max_lines, expected):
    assert format_label(name, 10, max_lines) == expected
