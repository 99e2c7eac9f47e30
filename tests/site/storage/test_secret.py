import pytest
from sqlalchemy import text

from geoab_tasks.errors import ConfigError
from geoab_tasks.site.storage.secret import read_secret


def test_role_with_pg_read_all_data_cannot_read_the_secret(store):
    with store.connect() as connection:
        assert read_secret(connection)
        connection.execute(text("create role analyst in role pg_read_all_data; set role analyst"))
        with pytest.raises(ConfigError, match=r"geoab\.site_secret"):
            read_secret(connection)
