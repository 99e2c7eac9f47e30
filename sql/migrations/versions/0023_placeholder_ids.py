"""The exclusion reason of placeholder ids."""

from alembic import op

revision = "0023"
down_revision = "0022"


def upgrade() -> None:
    comment = "placeholder_id, inactive, no_valid_booking, too_few_bookings or fully_refunded"
    op.alter_column("segment_exclusions", "reason", comment=comment, schema="geoab")
