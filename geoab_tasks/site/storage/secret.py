"""The installation's secret, from which the keys of tokens and of the holdout are derived."""

from sqlalchemy import Connection, text

from geoab_tasks.errors import ConfigError


def read_secret(connection: Connection) -> str:
    """Raise ConfigError if row-level security hides the secret from the connection's role."""
    secret: str | None = connection.scalar(text("select min(secret) from geoab.site_secret"))
    if secret is None:
        raise ConfigError("Only the role that owns geoab's tables can read geoab.site_secret.")
    return secret
