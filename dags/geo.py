"""
## Geo test design

Splits the market's locations into a test group and a control, and reports the lift that a test on
that split could detect. It reads only orders before `as_of`; settings are in `[markets.NAME.geo]`.

| Task | Does |
|---|---|
| `extract` | Sums orders by location and local day in the warehouse, and stages them |
| `validate` | Checks them; results are in `geoab.validation_results` |
| `cluster` | Excludes unusable locations, and clusters the rest for each candidate K |
| `choose_k` | Picks K: by least modelled error (`search`), or by elbow and balance (`zalando`) |
| `group_regions` | Puts buffers between clusters (`search`), or merges small ones (`zalando`) |
| `assign_arms` | Assigns the regions to test and control, and finds alternative splits |
| `calibrate` | Estimates each split's detectable lift on held-out weeks |
| `compare_methods` | Runs the five design tasks with the other `method`, for the report |
| `check_stability` | Restarts k-means, to show how stable its clusters are |
| `aa_check` | Runs a placebo test on each split's last weeks, and assesses its power and balance |
| `publish` | Replaces this date's `geoab.geo_*` rows in one transaction, and adds new designs |
| `report` | Stores the HTML report |

### What if

A run with any param besides `as_of` is a what-if. Its `publish` only adds designs, which can be
launched, and its Report tab lists them. It replaces no rows, and updates no view or Asset.

### When it fails

Until `publish` succeeds, readers keep the previous split. No run changes a launched experiment.

- **`extract`**: `geoab check` names the connection or source mapping that is wrong.
- **`validate`**: the log names the check and gives examples. Correct the data or the limit, then
  clear `extract` with its downstream tasks; a task cleared alone reuses the old data and settings.
  If it names an `as_of` that works, trigger a new run with that date instead.
- **`cluster`, `choose_k`, `assign_arms`**: no split meets the settings. The log names the setting
  and its nearest feasible value. Change it, and clear `extract` with its downstream tasks.

A split that fails its A/A check does not fail the run. It is published with `is_testable` false and
a reason. Backfills are safe: `current_*` views stay on the newest `as_of`.
"""

from airflow.sdk import TaskGroup, chain

from geoab_tasks.orchestration.dag_factory import iterate_market_dags
from geoab_tasks.orchestration.operators import create_task_factory

create_task = create_task_factory("geoab_tasks.geo.pipeline.tasks")

for dag in iterate_market_dags("geo", runbook=__doc__):
    with dag:
        with TaskGroup("design", prefix_group_id=False) as design:
            chain(
                create_task("cluster"),
                create_task("choose_k"),
                create_task("group_regions"),
                create_task("assign_arms"),
                create_task("calibrate"),
            )
        chain(
            create_task("extract"),
            create_task("validate"),
            design,
            create_task("compare_methods"),
            create_task("check_stability"),
            create_task("aa_check"),
            create_task("publish"),
            create_task("report"),
        )
