import pytest
from sqlalchemy.exc import IntegrityError

from geoab_tasks.errors import ConfigError, DataError, NothingToDoError, OutdatedRunError
from geoab_tasks.runs.withdrawal import withdraw_runs
from geoab_tasks.segments.modeling.reference import ReferenceState
from geoab_tasks.segments.pipeline.references import load_reference_state
from tests.experiments.support import fill_store, get_test_date
from tests.runs.support import publish_empty_run, start_valid_run
from tests.support import allow_future_as_of, execute_sql, make_market, run_query, run_tasks


def withdraw(store, as_of, pipeline="readout", reason="wrong feed", **options):
    return withdraw_runs(
        store, pipeline, make_market(), str(as_of), author="ana", reason=reason, **options
    )


def get_current_date(store):
    return run_query(store, "select as_of::text from geoab.current_runs")["as_of"].item()


@pytest.mark.parametrize("pipeline", ["geo", "segments", "readout", "site"])
def test_future_as_of_is_rejected_before_any_write(store, pipeline):
    with pytest.raises(ConfigError, match=r"as_of=(2200-01-01|2199-12-31 22:00)"):
        run_tasks(store, pipeline, "2200-01-01", lambda run, sources: None)
    assert run_query(store, "table geoab.extractions").empty


def test_stored_future_run_can_be_withdrawn_once(store):
    publish_empty_run(start_valid_run(store, "2026-01-05"))
    with allow_future_as_of():
        future_run = start_valid_run(store, "2200-01-01")
    publish_empty_run(future_run)
    with pytest.raises(DataError, match=r"^reason"):
        withdraw(store, "2200-01-01", reason=" ")
    assert withdraw(store, "2200-01-01") == 1
    assert get_current_date(store) == "2026-01-05"
    with pytest.raises(DataError, match=r"as_of=2200-01-01.*2026-01-05"):
        withdraw(store, "2200-01-01")
    with pytest.raises(OutdatedRunError, match=f"{future_run.extraction_id} was withdrawn"):
        publish_empty_run(future_run)
    with pytest.raises(IntegrityError, match="write-once"):
        execute_sql(store, "delete from geoab.withdrawals")


def test_withdrawn_readout_is_not_current_and_does_not_finalize_experiment(store):
    shop = fill_store(store, lift=0.2)
    shop.launch()
    settings = {"readout": {"revise_days": 1}}
    shop.read_out(get_test_date(28), **settings)
    shop.read_out(get_test_date(29), **settings)
    with pytest.raises(NothingToDoError):
        shop.read_out(get_test_date(30), **settings)
    withdraw(store, get_test_date(29))
    assert get_current_date(store) == str(get_test_date(28))
    withdraw(store, get_test_date(28))
    assert shop.read_current().empty
    assert len(shop.read_table("experiment_readouts")) == 2

    shop.read_out(get_test_date(30), **settings)
    withdraw(store, get_test_date(30))
    shop.read_out(get_test_date(29), **settings)
    assert get_current_date(store) == str(get_test_date(29))
    assert shop.read_current()["is_final"].item()


def test_withdrawn_segments_run_is_not_a_reference(store):
    run = run_tasks(store, "segments", "2026-01-05", lambda run, sources: None)
    execute_sql(
        store,
        "update geoab.extractions set is_valid = true;"
        "insert into geoab.segment_references (market, as_of, signature, model, reason) "
        """values ('fi', '2026-01-05', 's', '{"last_id": 4}', 'first run')""",
    )
    publish_empty_run(run)
    withdraw(store, "2026-01-05", "segments")
    with store.connect() as connection:
        assert load_reference_state(connection, "fi", "s") == ReferenceState()


def test_withdrawal_of_replaced_extraction_keeps_its_rerun(store):
    replaced_run, rerun = (start_valid_run(store, "2026-01-05") for _ in range(2))
    publish_empty_run(replaced_run)
    publish_empty_run(rerun)
    with pytest.raises(DataError, match="no published readout run"):
        withdraw(store, "2026-01-05", extraction_id=replaced_run.extraction_id)
    assert withdraw(store, "2026-01-05", extraction_id=rerun.extraction_id) == 1


def test_run_and_withdraw_commands_name_invalid_as_of(migrated_geoab):
    geoab = migrated_geoab
    geoab("init", "--market", "fi", "--timezone", "Europe/Helsinki")
    arguments = ("geo", "--market", "fi", "--as-of", "2200-01-01")
    assert "Error: as_of=2200-01-01" in geoab("run", *arguments, fails=True)
    assert "geo run with as_of=2200-01-01" in geoab(
        "withdraw", *arguments, "--reason", "typo", fails=True
    )
