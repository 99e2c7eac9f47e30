"""The demo's customer segments."""

from geoab_tasks.demo.calendar import DESIGN_DAY
from geoab_tasks.demo.market import Demo
from geoab_tasks.simulation.bookings import simulate_bookings, simulate_customers


def run_segments_demo(demo: Demo) -> None:
    """Load simulated bookings, and run the segments DAG on them."""
    demo.load("bookings", simulate_bookings(simulate_customers(), end=DESIGN_DAY))
    demo.run("segments", DESIGN_DAY)
