import pytest

from geoab_tasks.warehouse.engines import create_postgres_engine


@pytest.fixture
def store(store):
    """The product's unpooled engine, because these tests configure, count and end sessions."""
    return create_postgres_engine(store.url)
