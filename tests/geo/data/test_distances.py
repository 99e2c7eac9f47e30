import pytest

from geoab_tasks.geo.data.distances import find_nearest, to_unit_vectors


@pytest.mark.parametrize(
    ("latitude", "longitudes", "expected_km"), [(0, (179.5, -179.5), 111.2), (60, (24, 25), 55.6)]
)
def test_distance_is_correct_across_the_date_line_and_far_north(latitude, longitudes, expected_km):
    first, second = (to_unit_vectors([latitude], [longitude]) for longitude in longitudes)
    assert find_nearest(first, second)[0] == pytest.approx([expected_km], abs=0.1)
