"""The DAG end to end, through the command line."""


def test_load_run_erase_and_pin_on_retail_bookings(migrated_geoab, shared_data):
    geoab = migrated_geoab
    bookings_path = shared_data / "online_retail" / "bookings.csv.gz"
    geoab("init", "--market", "uk", "--timezone", "Europe/London")
    geoab("load", "bookings", bookings_path, "--market", "uk")
    output = geoab("run", "segments", "--market", "uk", "--as-of", "2011-12-10")
    assert "not United Kingdom" in output
    assert "Categories used: country" in output

    assert "geoab.segment_assignments: 1 row" in geoab("erase", "17850")
    user_ids = geoab.sql(
        "select user_id from geoab.current_segment_assignments "
        "union all select user_id from geoab.current_segment_exclusions"
    )["user_id"]
    assert len(user_ids) == user_ids.nunique() == 4_372 - 1

    geoab("segments", "pin", "--market", "uk", "--as-of", "2011-12-10")
    assert "(pinned)" in geoab("segments", "references", "--market", "uk")
