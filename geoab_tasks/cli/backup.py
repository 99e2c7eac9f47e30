"""`geoab backup` and `geoab restore`"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from geoab_tasks.errors import DataError

if TYPE_CHECKING:
    from geoab_tasks.warehouse.backup import Manifest


def create_backup(
    file: Annotated[Path, typer.Argument(dir_okay=False, help="The file to write.")],
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace FILE if it exists.")
    ] = False,
) -> None:
    """Write the results store and geoab.toml to one file. Other commands may keep running."""
    from geoab_tasks.config.file import CONFIG_FILE_NAME
    from geoab_tasks.orchestration.standalone.home import open_home
    from geoab_tasks.warehouse.backup import list_other_tables, write_backup
    from geoab_tasks.warehouse.erasure import read_erasure_keys

    if file.exists() and file.stat().st_size and not overwrite:
        raise DataError(f"{file} exists. Choose another path, or add --overwrite.")
    with open_home() as home:
        with home.store.connect() as connection:
            read_erasure_keys(connection)  # A backup without a required key cannot be restored.
            is_embedded = home.config.connections.results is None
            omitted_tables = list_other_tables(connection) if is_embedded else []
        config_text = (home.directory / CONFIG_FILE_NAME).read_text(encoding="utf-8-sig")
        manifest = write_backup(home.store, file, config_text=config_text)
    print(f"Wrote {_describe_rows(manifest)} to {file}.")
    print("It contains user ids and keys, so only its owner can read it.")
    if omitted_tables:
        print(f"Not included, as they are not in geoab's schemas: {', '.join(omitted_tables)}.")


def restore_from_backup(
    file: Annotated[
        Path,
        typer.Argument(
            exists=True, dir_okay=False, help="From `geoab backup` or `pg_dump --format=custom`."
        ),
    ],
    replace: Annotated[
        bool, typer.Option("--replace", help="Delete the store's existing data.")
    ] = False,
) -> None:
    """Restore the results store from a backup, in one transaction."""
    from geoab_tasks.orchestration.standalone.home import open_home
    from geoab_tasks.warehouse.archives import open_archive
    from geoab_tasks.warehouse.restore import restore_backup

    with (
        open_archive(file) as archive,
        _restore_config(archive.manifest.config_text),
        open_home() as home,
    ):
        restore_backup(home.store, archive, replace=replace)
        print(f"Restored {_describe_rows(archive.manifest)} from {file}.")


@contextmanager
def _restore_config(config_text: str | None) -> Iterator[None]:
    """Write the backup's geoab.toml. If a different one exists, write geoab.restored.toml."""
    from geoab_tasks.config.file import CONFIG_FILE_NAME, get_home_directory
    from geoab_tasks.output import replace_file

    def write_config(path: Path, content: str) -> None:
        with replace_file(path) as temporary_path:
            temporary_path.write_text(content, encoding="utf-8")

    path = get_home_directory() / CONFIG_FILE_NAME
    if config_text is None:
        yield
    elif path.exists():
        yield
        if path.read_text(encoding="utf-8-sig") != config_text:
            write_config(restored_path := path.with_suffix(".restored.toml"), config_text)
            print(f"Kept {path}. The backup's settings differ from it, and are in {restored_path}.")
    else:
        write_config(path, config_text)
        try:
            yield
        except BaseException:
            path.unlink()
            raise
        print(f"Wrote the backup's settings to {path}.")


def _describe_rows(manifest: "Manifest") -> str:
    return f"{sum(manifest.row_counts.values()):,} rows of {len(manifest.tables)} tables"
