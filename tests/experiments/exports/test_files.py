import csv
import re

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from geoab_tasks.experiments.exports.files import write_csv


def test_no_cell_starts_a_formula_whichever_delimiter_splits_the_file(tmp_path):
    path = tmp_path / "cells.csv"

    @given(st.lists(st.text('=+-@a;, "\t\r\n', max_size=5), min_size=20))
    def check_cells(cells):
        kinds = {"=text": "str", "@objects": object, "+levels": "category"}
        write_csv(path, pd.DataFrame(dict.fromkeys(kinds, cells)).astype(kinds))
        for delimiter in ",;":
            with path.open(newline="") as file:
                for row in csv.reader(file, delimiter=delimiter):
                    assert not any(re.match(r"\t| *[=+@-]", cell) for cell in row)

    check_cells()
