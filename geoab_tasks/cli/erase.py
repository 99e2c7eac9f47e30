"""`geoab erase`"""

from typing import Annotated

import typer

from geoab_tasks.errors import DataError


def erase_users(
    user_ids: Annotated[
        list[str] | None, typer.Argument(metavar="USER_ID...", help="As they appear in your data.")
    ] = None,
    file: Annotated[
        typer.FileText | None,
        typer.Option(encoding="utf-8-sig", help="A file with one id per line; - for stdin."),
    ] = None,
    market: Annotated[str | None, typer.Option(help="By default, every market.")] = None,
) -> None:
    """Permanently remove users from all of geoab's tables. Your warehouse is not modified."""
    from geoab_tasks.formatting import format_count
    from geoab_tasks.orchestration.standalone.home import open_home
    from geoab_tasks.warehouse import erasure

    try:
        requested_ids = [*(user_ids or ()), *(line.strip() for line in file or ())]
    except UnicodeDecodeError:
        raise DataError("--file is not UTF-8 text. Nothing was erased.") from None
    if not (unique_ids := sorted(set(requested_ids) - {""})):
        raise DataError("No user id was given. Pass at least one USER_ID, or --file.")
    with open_home() as home:
        scope = home.config.get_market(market).name if market else erasure.ALL_MARKETS
        row_counts = erasure.erase(home.store, unique_ids, scope)
    users = format_count(len(unique_ids), "user")
    print(f"Erased {users} from {market or 'every market'}. Later loads and runs will skip them.")
    for table, row_count in row_counts.items():
        print(f"  {table}: {format_count(row_count, 'row')}")
    if not row_counts:
        print("  No table contained them. Ids must match in case and in leading zeros.")
