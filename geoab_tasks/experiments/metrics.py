"""Detects a named metric whose definition in geoab.toml is no longer an experiment's."""

from geoab_tasks.config import Market

FIRST_ORDERS = "first_orders"


def get_metric_definition(market: Market, name: str) -> str | None:
    """Return the settings that determine the metric's values; None unless the config names it."""
    if (metric := market.metrics.get(name)) is None:
        return None
    return FIRST_ORDERS if metric.first_orders else metric.storage_key


def describe_metric_change(market: Market, name: str, frozen_definition: str | None) -> str | None:
    """Return how the config differs from `frozen_definition`, or None if it does not."""
    definition = get_metric_definition(market, name)
    if definition == frozen_definition:
        return None
    change = f"now defines it as {definition!r}" if definition else "no longer has it"
    return (
        f"Its metric {name} was defined as {frozen_definition!r}, and "
        f"[markets.{market.name}.metrics] {change}. Restore that definition; a new one needs a new "
        "name."
    )
