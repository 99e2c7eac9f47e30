"""Time the parsing of all DAG files for 1 market and for 50.

python benchmarks/dag_parsing.py [--repeats 5]

Each parse runs in a new process. Times are CPU seconds, the minimum over the repeats.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

PARSE_SCRIPT = """
import json, time
from airflow.dag_processing.dagbag import DagBag
from airflow.serialization.serialized_objects import DagSerialization
from geoab_tasks.resources import DAGS_DIRECTORY

import_end = time.process_time()
bag = DagBag(DAGS_DIRECTORY)
parse_end = time.process_time()
for dag in bag.dags.values():
    DagSerialization.to_dict(dag)
assert not bag.import_errors, bag.import_errors
seconds = [parse_end, parse_end - import_end, time.process_time() - parse_end]
print(json.dumps([len(bag.dags), *seconds]))
"""
STAGES = ("whole parse, in a new process", "of that, the DAG files", "serializing afterwards")


def time_parsing(market_count):
    with tempfile.TemporaryDirectory() as home:
        tables = (
            f'[markets.m{index}]\ntimezone = "Europe/Helsinki"\n' for index in range(market_count)
        )
        Path(home, "geoab.toml").write_text("".join(tables))
        environment = os.environ | {"GEOAB_HOME": home, "AIRFLOW_HOME": home}
        environment["AIRFLOW__CORE__LOAD_EXAMPLES"] = "False"
        output = subprocess.check_output([sys.executable, "-c", PARSE_SCRIPT], env=environment)
    dag_count, *seconds = json.loads(output.splitlines()[-1])
    assert dag_count == 5 * market_count
    return seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    pairs = [(time_parsing(1), time_parsing(50)) for _ in range(parser.parse_args().repeats)]
    print(f"{'':32}{'1 market':>10}{'50':>8}{'ratio':>8}")
    for index, stage in enumerate(STAGES):
        small_seconds, large_seconds = (min(pair[size][index] for pair in pairs) for size in (0, 1))
        ratio = large_seconds / small_seconds
        print(f"{stage:32}{small_seconds:10.2f}{large_seconds:8.2f}{ratio:8.2f}")
