"""Time `geoab run` of each pipeline on the demo, under the released commit and this checkout.

python -m benchmarks.demo_runs [--repeats 3]

Each version runs its own `geoab demo` first. The timed runs then alternate between the versions.
Each starts and stops the embedded Postgres, and runs the whole DAG. All data is simulated.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.pipelines import AS_OF_BY_PIPELINE
from benchmarks.processes import measure_command
from benchmarks.released import GEOAB_COMMAND, open_versions


def time_runs(directory, repeat_count):
    """Yield (pipeline, version, seconds, MB) for every run."""
    with open_versions() as versions:
        environments = {
            version.name: version.build_environment(directory / version.name)
            for version in versions
        }
        for environment in environments.values():
            measure_command(*GEOAB_COMMAND, "demo", environment=environment)
        for pipeline, as_of in list(AS_OF_BY_PIPELINE.items()) * repeat_count:
            command = (*GEOAB_COMMAND, "run", pipeline, "--market", "fi", "--as-of", as_of)
            for name, environment in environments.items():
                row = pipeline, name, *measure_command(*command, environment=environment)[:2]
                print(*row, file=sys.stderr)
                yield row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=3)
    with tempfile.TemporaryDirectory() as directory:
        rows = list(time_runs(Path(directory), parser.parse_args().repeats))
    table = pd.DataFrame(rows, columns=["pipeline", "version", "seconds", "MB"])
    table = table.pivot_table(index="pipeline", columns="version", aggfunc="mean")
    table["ratio", ""] = table["seconds", "released"] / table["seconds", "current"]
    print(table.round(2).to_string())
