"""317 Finnish towns.

towns.csv holds ids, names, coordinates and populations from GeoNames (https://www.geonames.org,
CC BY 4.0). It keeps the most populous towns, less districts of a larger town in the list.
"""

from importlib.resources import files

import pandas as pd

TIMEZONE = "Europe/Helsinki"

# Invented for the demo: ad platforms do leave out small towns, but by no such rule.
_MIN_STEERABLE_POPULATION = 1400


def load_towns() -> pd.DataFrame:
    """Return location_id, name, latitude, longitude, population and steerable."""
    with files("geoab_tasks.simulation").joinpath("towns.csv").open("rb") as file:
        towns = pd.read_csv(file, dtype={"location_id": str})
    return towns.assign(steerable=towns["population"] >= _MIN_STEERABLE_POPULATION)
