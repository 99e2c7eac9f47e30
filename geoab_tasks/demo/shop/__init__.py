"""The static pages of the demo shop. Its slots and visitors are in simulation/shop_traffic.py."""

from pathlib import Path

PAGES_DIRECTORY = Path(__file__).parent / "pages"
