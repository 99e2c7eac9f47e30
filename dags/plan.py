"""
## Geo test plan

Compares tests of several durations, by test share or by budget, and adds their designs for launch.
Start it with **New plan** on geoab's page, or with this DAG's trigger form, where a blank field
takes the value in `[markets.NAME.geo]`. It has no schedule, publishes no run and updates no Asset.

| Task | Does |
|---|---|
| `extract` | Validates the request, and stages the orders and the launched experiments |
| `validate` | Checks the orders; results are in `geoab.validation_results` |
| `plan` | Searches for each share's or budget's arms, and backtests them at each duration |
| `publish_designs` | Adds the new designs, `geoab.plans` and `geoab.plan_scenarios` |
| `report` | Stores the HTML report |

### When it fails

The Report tab shows the cause, with the form to plan again. No `on_failure` notifier is called.

- **`extract`**: the request is invalid, or `geoab check` names the source that is wrong.
- **`validate`**: the message names the check. Correct the data, or plan as of an earlier date.
- **`plan`**: no split meets the request. The message names the nearest feasible value.

A run's conf cannot be edited, so another request needs another run.
"""

from airflow.sdk import chain

from geoab_tasks.orchestration.dag_factory import iterate_market_dags
from geoab_tasks.orchestration.operators import create_task_factory

create_task = create_task_factory("geoab_tasks.geo.pipeline.planning")

for dag in iterate_market_dags("plan", runbook=__doc__):
    with dag:
        chain(
            create_task("extract"),
            create_task("validate"),
            create_task("plan"),
            create_task("publish_designs"),
            create_task("report"),
        )
