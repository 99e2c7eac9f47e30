"""
## Experiment readout

Measures each launched experiment against what its control predicts, under the plan that was frozen
at launch. It reads only data before `as_of`; settings are under `[markets.NAME.readout]`. With no
experiment to read, the run succeeds and its tasks are skipped.

| Task | Does |
|---|---|
| `extract` | Stages the experiments that are due, with their orders, spend and orders by segment |
| `validate` | Checks them; results are in `geoab.validation_results` |
| `measure` | Estimates the lift (also by location and segment), the verdict and the return |
| `publish` | Adds a revision to `geoab.experiment_*` for each experiment whose figures changed |
| `report` | Stores the HTML report |

### When it fails

Until `publish` succeeds, readers keep the previous readout. A missed day needs no backfill: each
run measures from the start of the test.

- **`extract`**: `geoab check` names the connection or source mapping that is wrong.
- **`validate`**: usually the newest orders are late or incomplete. Once they are loaded, clear
  `extract` with its downstream tasks; a task cleared alone reuses the old data and settings.
  If it names an `as_of` that works, you can also trigger a new run with that date.
- **`measure`**: no experiment could be read, and the log says why for each. Load the history that
  it lacks, restore its metric's definition, or cancel it with
  `geoab experiment stop NAME --cancel`.

Reruns and backfills are safe. The same data adds no revision, and `current_experiment_results`
stays on each experiment's newest `as_of`.
"""

from airflow.sdk import chain

from geoab_tasks.orchestration.dag_factory import iterate_market_dags
from geoab_tasks.orchestration.operators import create_task_factory

create_task = create_task_factory("geoab_tasks.experiments.pipeline.tasks")

for dag in iterate_market_dags("readout", runbook=__doc__):
    with dag:
        chain(
            create_task("extract"),
            create_task("validate"),
            create_task("measure"),
            create_task("publish"),
            create_task("report"),
        )
