"""Keyed hashes of erased ids, user ids on loaded visits, and the time of an order's refund."""

import sqlalchemy as sa
from alembic import op

from geoab_tasks.warehouse.ddl import INSTANT, column, create_table

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    create_erasure_key()
    rehash_erased_ids()
    add_visit_user_ids()
    add_refund_columns()


def create_erasure_key() -> None:
    create_table(
        "erasure_keys",
        "One row per key of erased_users' hashes; only the table's owner can read it",
        column("key_id", sa.Uuid, "The key's id", server_default=sa.text("gen_random_uuid()")),
        column(
            "secret",
            sa.LargeBinary,
            "244 random bits",
            server_default=sa.text("uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())"),
        ),
        column("created_at", INSTANT, "When it was created", server_default=sa.func.now()),
        key=["key_id"],
    )
    # With no policy, a grant on the whole schema still shows other roles no row.
    op.execute("alter table geoab.erasure_keys enable row level security")
    op.execute("insert into geoab.erasure_keys default values")


def rehash_erased_ids() -> None:
    key_id = column("key_id", sa.Uuid, "The key of the hash, in erasure_keys", null=True)
    op.add_column("erased_users", key_id, schema="geoab")
    op.execute(
        "update geoab.erased_users "
        "set key_id = erasure_keys.key_id, user_hash = sha256(secret || user_hash) "
        "from geoab.erasure_keys"
    )
    op.alter_column("erased_users", "key_id", nullable=False, schema="geoab")
    op.alter_column(
        "erased_users", "user_hash", comment="A keyed SHA-256 of their id", schema="geoab"
    )
    # pg_stats shows sampled values to whoever may read the table, so sample it again.
    op.execute("analyze geoab.erased_users")


def add_visit_user_ids() -> None:
    user_id = column("user_id", sa.Text, "The visitor, for `geoab erase`", null=True)
    op.add_column("visits", user_id, schema="source")
    # Until now, a visitor's id could be loaded only as an extra column.
    op.execute(
        "update source.visits set user_id = coalesce("
        "extras ->> 'user_id', extras ->> 'customer_id', extras ->> 'visitor_id', "
        "extras ->> 'client_id') "
        "where extras ?| array['user_id', 'customer_id', 'visitor_id', 'client_id']"
    )


def add_refund_columns() -> None:
    refunded_amount = column("refunded_amount", sa.Double, "What was paid back", null=True)
    op.add_column("bookings", refunded_amount, schema="source")
    for table in ("orders", "bookings"):
        refunded_at = column("refunded_at", INSTANT, "When it was paid back", null=True)
        op.add_column(table, refunded_at, schema="source")
