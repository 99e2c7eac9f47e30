"""Database access: the embedded Postgres, SQL files, COPY, migrations, backups and sources."""
