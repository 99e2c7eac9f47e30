"""Arms files and starts files."""

import datetime as dt

import pandas as pd
import pytest

from geoab_tasks.errors import DataError
from geoab_tasks.experiments.arms import read_arms, read_starts
from geoab_tasks.geo import Split

LOCATIONS = pd.DataFrame(
    {"location_id": list("abcde"), "state": ["BE", "BE", "HE", "SN", "SN"], "dma": list("11223")}
)
DESIGN = Split.from_locations(test=["a", "b", "d"], control=["c"])
FIRST, SECOND = dt.date(2026, 10, 12), dt.date(2026, 10, 19)


@pytest.fixture
def write_csv(tmp_path):
    def write_csv(rows, encoding="utf-8"):
        (tmp_path / "arms.csv").write_text(rows, encoding=encoding)
        return tmp_path / "arms.csv"

    return write_csv


def test_arms_are_read_as_people_save_them(write_csv):
    rows = (
        "Location ID;Arm;Cell\r\n007; Test ;2\r\nb;treatment;1\r\nc;CONTROL;\r\n;;\r\nd;excluded;"
    )
    arms = read_arms(write_csv(rows, "utf-8-sig"), LOCATIONS)
    assert (arms.split.cells, arms.split.control_locations) == ((("b",), ("007",)), ("c",))
    assert (arms.starts, arms.notes) == ({}, ())


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize("header", ["start", "Start Date"])
def test_starts_are_read_from_each_format(tmp_path, suffix, header):
    rows = pd.DataFrame({"location_id": list("abc"), "arm": ["test", "test", "control"]})
    rows[header] = pd.to_datetime([FIRST, SECOND, None])
    path = tmp_path / f"arms.{suffix}"
    getattr(rows, "to_excel" if suffix == "xlsx" else f"to_{suffix}")(path, index=False)
    assert read_arms(path, LOCATIONS).starts == {"a": FIRST, "b": SECOND}


def test_unused_columns_are_named(write_csv):
    rows = "location_id,arm,start,wave,orders_per_day,end\n"
    rows += "a,test,2026-10-12,1,45000,\nc,control,,,46000,"
    (note,) = read_arms(write_csv(rows), LOCATIONS).notes
    assert note.endswith("not used: 'wave', 'orders_per_day'.")


def test_a_file_may_list_groups(write_csv):
    path = write_csv("State,arm,start\nbe,test,2026-10-12\nSN,test,2026-10-19\nHE,control,")
    arms = read_arms(path, LOCATIONS)
    assert (arms.split.group_by, arms.split.control_locations) == ("state", ("c",))
    assert arms.starts == {"a": FIRST, "b": FIRST, "d": SECOND, "e": SECOND}
    # The design has excluded e.
    assert read_starts(path, DESIGN, LOCATIONS).starts == {"a": FIRST, "b": FIRST, "d": SECOND}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("location_id,group\na,test", "no column named arm"),
        ("town,arm\na,test", "no column named location_id or state or dma"),
        ("location_id,arm\na,test\nb,holdout", "other than test, control or excluded: 3"),
        ("location_id,arm\na,test\nb,control\na,control", "more than one arm"),
        ("location_id,arm\na,test", "needs a location"),
        ("location_id,arm\n", "needs a location"),
        ("location_id,arm,cell\na,test,1\nb,test,3\nc,control,", "cells are numbered"),
        ("location_id,arm,wave\na,test,1\nc,control,", "'wave', which would be ignored"),
        ("location_id,arm,Start week\na,test,2\nc,control,", "'Start week', which would be"),
        ("location_id,arm,start,end\na,test,2026-10-12,2026-11-01\nc,control,,", "'end'.*--days"),
        ("location_id,arm,alkaa\na,test,12.10.2026\nc,control,", "'alkaa', which would be"),
        ("location_id,arm,start\na,test,03/04/2026\nc,control,", "not a date such as .*: 2"),
        ("location_id,arm,start\na,test,\nc,control,2026-10-12", "outside the test arm: 3"),
        (
            "location_id,arm,start\na,test,2026-10-12\na,test,2026-10-19\nc,control,",
            "several starts: 2, 3",
        ),
        ("state,arm\nBE,test\nXX,control", r"no location has \(BE, HE, SN\): 3"),
        ("state,dma,arm\nBE,1,test\nHE,2,control", "--group-by"),
    ],
)
def test_a_bad_arms_file_is_rejected_with_its_cause(write_csv, rows, message):
    with pytest.raises(DataError, match=message):
        read_arms(write_csv(rows), LOCATIONS)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("location_id,arm\na,test", "no column named start"),
        ("location_id,start\nc,2026-10-12", "outside the test arm: 2"),
        ("location_id,start\ntypo,2026-10-12", "outside the test arm: 2"),
        ("location_id,arm,start\na,test,2026-10-12\nb,control,", "from the design in arm: 3"),
        ("location_id,cell,start\na,1,2026-10-12\nb,2,", "from the design in cell: 3"),
    ],
)
def test_a_starts_file_must_agree_with_the_design(write_csv, rows, message):
    with pytest.raises(DataError, match=message):
        read_starts(write_csv(rows), DESIGN, LOCATIONS)
