"""Helpers that inspect a chart's artists and its SVG."""

import re
from importlib.resources import files
from xml.etree import ElementTree

from matplotlib.colors import to_hex
from matplotlib.lines import Line2D

# Mathtext, markup, non-Latin glyphs, and the prefix that hides a matplotlib legend entry.
UNSAFE_NAMES = ["$x^$", "<b>&", "東京都", "_hidden"]


def draw_axes(chart_function, *args, **kwargs):
    """Return the axes that `chart_function` would render as SVG."""
    return chart_function.__wrapped__(*args, **kwargs)


def list_svg_texts(svg):
    return {element.text for element in ElementTree.fromstring(svg).findall(".//{*}text")}


def assert_colors_follow_theme(svg):
    stylesheet = files("geoab_tasks.reports").joinpath("templates/frame.css").read_text()
    colors = re.findall(r"(?:fill|stroke): (?!none)([^;\"]+)", svg)
    assert colors
    for color in set(colors):
        variable, light_value = re.fullmatch(r"var\((\S+), (#\w+)\)", color).groups()
        assert f"{variable}: light-dark({light_value}," in stylesheet.replace("white", "#ffffff")


def list_label_faults(page):
    """Return the chart labels of a Playwright page that leave their SVG or overlap another."""
    return page.evaluate(
        """() => [...document.querySelectorAll(".chart svg")].flatMap((svg) => {
          const bounds = svg.getBoundingClientRect();
          const labels = [...svg.querySelectorAll("text")].map((text) => ({
            name: text.firstChild.data,
            box: text.getBoundingClientRect(),
            isSlanted: Math.abs(text.getCTM().a * text.getCTM().b) > 0.01,
          }));
          return labels.flatMap(({ name, box, isSlanted }, index) => {
            const overflow = Math.max(bounds.left - box.left, box.right - bounds.right,
              bounds.top - box.top, box.bottom - bounds.bottom);
            // A box includes the line's leading, by which adjacent lines overlap.
            const leading = 0.25 * Math.min(box.height, box.width);
            const overlapping = labels.slice(0, index).filter((other) => !isSlanted
              && Math.min(box.right, other.box.right) > Math.max(box.left, other.box.left)
              && Math.min(box.bottom, other.box.bottom) - Math.max(box.top, other.box.top)
                > Math.max(leading, 0.25 * Math.min(box.height, other.box.height)));
            return [...(overflow > 1 ? [`${name} is cut off`] : []),
              ...overlapping.map((other) => `${name} overlaps ${other.name}`)];
          });
        })"""
    )


def get_legend_colors(axes):
    legend = axes.get_legend()
    return {
        text.get_text(): to_hex(
            handle.get_color() if isinstance(handle, Line2D) else handle.get_facecolor()
        )
        for text, handle in zip(legend.get_texts(), legend.legend_handles, strict=True)
    }
