import gc
import itertools
import os
import shutil
import signal
from pathlib import Path

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright
from xdist.scheduler import LoadFileScheduling

from geoab_tasks.orchestration.standalone.home import open_home
from geoab_tasks.warehouse.embedded import EmbeddedPostgres
from geoab_tasks.warehouse.engines import create_postgres_engine, get_embedded_url
from geoab_tasks.warehouse.migrate import migrate
from tests.browsers import launch_browser
from tests.commands import ForkedCommand
from tests.stores import create_pooled_engine
from tests.support import execute_sql

settings.register_profile("geoab", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("geoab")
gc.set_threshold(200_000)  # as in the CLI: collection imports millions of long-lived objects
# A script's background job starts with SIGINT ignored, and tests of cancellation send it.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Flushing and vacuuming hundreds of throwaway databases takes minutes.
POSTGRES_SETTINGS = "fsync = off\nfull_page_writes = off\nautovacuum = off\n"
# Paths of slow tests that share a file with few others. They run first.
SLOW_TEST_PATHS = (
    "tests/browser/",
    "tests/demo/test_demo.py",
    "tests/experiments/test_real_",
    "tests/upgrade/",
    "tests/geo/design/test_calibration.py",
    "tests/test_tutorial.py",
    "tests/geo/pipeline/test_real_markets.py",
    "tests/segments/pipeline/test_dag.py",
    "tests/cli/",
)


def pytest_collection_finish():
    gc.freeze()  # excludes the imported modules from later collections


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    """Distribute tests by file, except that those sharing one `geoab up` run on one worker."""

    class FileScheduler(LoadFileScheduling):
        def _split_scope(self, nodeid):
            is_shared = nodeid.startswith("tests/browser/")
            return "tests/browser" if is_shared else super()._split_scope(nodeid)

        def _assign_work_unit(self, node):
            # xdist starts with the files of most tests, so one worker would end with slow files.
            for scope in list(self.workqueue):
                if f"{scope}/".startswith(SLOW_TEST_PATHS):
                    self.workqueue.move_to_end(scope, last=False)
                    break
            super()._assign_work_unit(node)

    return FileScheduler(config, log)


@pytest.fixture(scope="session")
def shared_data():
    """The directory of public data sets, whose licences forbid redistribution with geoab."""
    directory = Path(__file__).parents[2] / "shared" / "data"
    if not directory.is_dir():
        skip_or_fail = pytest.fail if os.environ.get("CI") else pytest.skip
        skip_or_fail(f"the public data sets are not in {directory}")
    return directory


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """A running Postgres, with a template database named `migrated`."""
    server = EmbeddedPostgres(tmp_path_factory.mktemp("postgres"))
    with server.lease():
        (server.data_directory / "postgresql.auto.conf").write_text(POSTGRES_SETTINGS)
        server.restart()
        migrate(create_postgres_engine(get_embedded_url(server, "migrated")))
        yield server


_database_numbers = itertools.count()


@pytest.fixture(scope="session")
def admin_engine(server):
    """An engine that can create and drop databases."""
    engine = create_postgres_engine(get_embedded_url(server, "postgres"))
    return engine.execution_options(isolation_level="AUTOCOMMIT")


@pytest.fixture(scope="session")
def create_store(admin_engine):
    """A function that creates an empty results store, which can also serve as a warehouse."""

    def create_store():
        name = f"store_{next(_database_numbers)}"
        execute_sql(admin_engine, f"create database {name} template migrated strategy file_copy")
        return create_pooled_engine(admin_engine.url.set(database=name))

    return create_store


@pytest.fixture
def store(create_store, admin_engine):
    store = create_store()
    yield store
    store.dispose()
    # Each takes 13 MB, and all of them together would evict the page cache.
    execute_sql(admin_engine, f"drop database {store.url.database} with (force)")


@pytest.fixture
def geoab(tmp_path):
    """The `geoab` CLI, in a home that does not exist yet."""
    return ForkedCommand(tmp_path / "home")


@pytest.fixture(scope="session")
def create_home(tmp_path_factory):
    """A function that returns a new home without geoab.toml, whose databases are migrated."""
    template_directory = tmp_path_factory.mktemp("template")
    (template_directory / "geoab.toml").touch()
    with open_home(template_directory) as home:
        _ = home.store, home.airflow_environment  # Each property migrates a database.
    (home.server.data_directory / "postgresql.auto.conf").write_text(POSTGRES_SETTINGS)

    def create_home():
        directory = tmp_path_factory.mktemp("home")
        shutil.copytree(home.state_directory, directory / home.state_directory.name)
        return directory

    return create_home


@pytest.fixture
def migrated_geoab(create_home):
    """The `geoab` CLI, in a home from `create_home` whose Postgres outlives each command."""
    directory = create_home()
    with EmbeddedPostgres(directory / ".geoab" / "postgres").lease():
        yield ForkedCommand(directory)


@pytest.fixture(scope="session")
def browser_available():
    """Skip the test if no browser starts. Session scope makes this precede slower fixtures."""
    with sync_playwright() as playwright:
        launch_browser(playwright).close()
