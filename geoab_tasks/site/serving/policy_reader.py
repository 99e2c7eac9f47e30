"""Builds the serving policy from the stored layout and checkpoint."""

from sqlalchemy import Connection

from geoab_tasks.config import Market
from geoab_tasks.site.serving.assignment import ServingPolicy
from geoab_tasks.site.storage.checkpoints import read_checkpoint
from geoab_tasks.site.storage.layouts import read_layout


def read_serving_policy(connection: Connection, market: Market) -> ServingPolicy | None:
    """Return the market's current serving policy, or None if its layout has no slots.

    The policy is recomputed from the checkpoint. It equals the one in geoab.site_policy, except
    that it reflects a layout edit immediately, without waiting for the next run.
    """
    saved = read_layout(connection, market.name)
    if not saved.layout.slots:
        return None
    checkpoint = read_checkpoint(connection, market.name)
    # The stored optimizer lacks the suspended values. A save gives them another try.
    optimizer = checkpoint.load_optimizer() if checkpoint.layout_version == saved.version else None
    if optimizer is None:
        renamed = checkpoint.read_renames(connection, market.name, saved.layout)
        optimizer = checkpoint.restore_optimizer(
            saved.layout.choices, market.site.learning, renamed
        )
    return ServingPolicy(
        saved.layout, saved.version, optimizer.policy(), checkpoint.as_of, market.site.holdout_share
    )
