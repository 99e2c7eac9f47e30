import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.text import Annotation
from numpy.testing import assert_allclose

from geoab_tasks.reports.canvas import CONTROL_COLOR, TEST_COLOR
from geoab_tasks.reports.maps import draw_location_map
from tests.reports.support import (
    UNSAFE_NAMES,
    assert_colors_follow_theme,
    draw_axes,
    get_legend_colors,
    list_svg_texts,
)

# Not in order of size, which is the drawing order.
CITIES = pd.DataFrame(
    [
        ("Oulu", 65.01, 25.47, 100, "test"),
        ("Helsinki", 60.17, 24.94, 600, "control"),
        ("Turku", 60.45, 22.27, 200, "test"),
    ],
    columns=["name", "latitude", "longitude", "size", "group"],
)


def make_locations(names):
    latitude, longitude, size = np.random.default_rng(0).uniform(1, 9, (3, len(names)))
    return pd.DataFrame(
        {"name": names, "latitude": latitude, "longitude": longitude, "size": size, "group": "a"}
    )


@pytest.fixture(scope="module")
def city_axes():
    return draw_axes(
        draw_location_map, CITIES, colors={"test": TEST_COLOR, "control": CONTROL_COLOR}
    )


def test_points_have_true_distances_and_directions(city_axes):
    helsinki, turku, oulu = np.asarray(city_axes.collections[0].get_offsets())
    # Approximate (east, north) displacements in km; the great-circle distances are 150 and 539.
    assert_allclose(turku - helsinki, [-147, 31], atol=3)
    assert_allclose(oulu - helsinki, [25, 538], atol=8)
    assert city_axes.get_aspect() == 1


def test_point_area_is_linear_in_size_and_color_follows_group(city_axes):
    points = city_axes.collections[0]
    helsinki, turku, oulu = points.get_sizes()
    assert helsinki > turku > oulu > 0
    assert (helsinki - oulu) / (turku - oulu) == pytest.approx((600 - 100) / (200 - 100))
    assert list(map(to_hex, points.get_facecolors())) == [CONTROL_COLOR, TEST_COLOR, TEST_COLOR]
    assert get_legend_colors(city_axes) == {"test": TEST_COLOR, "control": CONTROL_COLOR}


def test_labels_are_anchored_to_their_points(city_axes):
    anchors = {text.get_text(): text.xy for text in city_axes.texts if isinstance(text, Annotation)}
    assert list(anchors) == ["Helsinki", "Turku", "Oulu"]
    assert_allclose(list(anchors.values()), city_axes.collections[0].get_offsets())


def test_coastline_passes_coastal_cities(city_axes):
    outline = city_axes.lines[0].get_xydata()
    for point in np.asarray(city_axes.collections[0].get_offsets()):
        assert np.nanmin(np.linalg.norm(outline - point, axis=1)) < 20


def test_scale_bar_length_matches_its_label(city_axes):
    assert np.ptp(city_axes.lines[-1].get_xdata()) == pytest.approx(100)
    assert "100 km" in [text.get_text() for text in city_axes.texts]


def test_points_across_date_line_are_adjacent():
    fiji = make_locations(["west", "east"]).assign(
        latitude=-17.0, longitude=[179.5, -179.5], size=1
    )
    west, east = np.asarray(draw_axes(draw_location_map, fiji).collections[0].get_offsets())
    assert_allclose(east - west, [106.3, 0], atol=0.1)
    assert "20 km" in list_svg_texts(draw_location_map(fiji))


@pytest.mark.filterwarnings("error")
def test_labels_are_escaped_and_svg_is_deterministic():
    locations = make_locations(UNSAFE_NAMES).assign(group=UNSAFE_NAMES)
    svg = draw_location_map(locations)
    assert set(UNSAFE_NAMES) <= list_svg_texts(svg)
    assert svg == draw_location_map(locations)


def test_every_color_is_a_css_variable_with_the_same_light_value():
    assert_colors_follow_theme(draw_location_map(CITIES))


def test_svg_of_5000_locations_is_under_500_kb():
    locations = make_locations([f"location {index}" for index in range(5000)])
    assert len(draw_location_map(locations)) < 500_000
