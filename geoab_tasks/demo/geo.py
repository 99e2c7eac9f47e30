"""The demo's geo test design."""

from geoab_tasks.demo.calendar import DESIGN_DAY, END
from geoab_tasks.demo.market import Demo
from geoab_tasks.simulation.orders import simulate_orders
from geoab_tasks.simulation.towns import load_towns


def run_geo_demo(demo: Demo) -> None:
    towns = load_towns()
    demo.load("locations", towns)
    demo.load("orders", simulate_orders(towns, end=END))
    demo.run("geo", DESIGN_DAY)
