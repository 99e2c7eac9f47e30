"""Simulated order lines."""

import numpy as np
import pandas as pd


def simulate_lines(seed: int, *, has_sku: bool, order_count: int = 100) -> pd.DataFrame:
    """Return 1 to 4 adjacent lines per order, with orders 97 minutes apart.

    The columns are order_id, location_id, ordered_at (naive) and amount (2 to 900), and if
    `has_sku` a unique sku.
    """
    rng = np.random.default_rng(seed)
    order_numbers = np.repeat(np.arange(order_count), rng.integers(1, 5, order_count))
    offsets = pd.to_timedelta(order_numbers * 97, unit="min")
    lines = pd.DataFrame(
        {
            "order_id": order_numbers.astype(str),
            "location_id": [f"store{number % 7}" for number in order_numbers],
            "ordered_at": pd.Timestamp("2026-04-01") + offsets,
            "amount": rng.integers(200, 90_000, len(order_numbers)) / 100,
        }
    )
    if has_sku:
        lines["sku"] = [f"p{number}" for number in rng.permutation(len(lines))]
    return lines


def sum_lines(lines: pd.DataFrame) -> dict[str, float]:
    """Return the total amount by order_id, rounded to 6 decimals."""
    return dict(lines.groupby("order_id")["amount"].sum().round(6).items())
