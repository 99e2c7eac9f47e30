"""
## Site adaptation

Learns which page converts best for each cluster of visitors, and publishes the policy that
`geoab serve` samples from. Settings are under `[markets.NAME.site]`; the editor defines the slots.

| Task | Action |
|---|---|
| `extract` | Stages the events since the last run or, if the site has never had slots, past logs |
| `validate` | Runs the data checks; results are in `geoab.validation_results` |
| `update_map` | Updates the Kohonen map with the new visitors |
| `recluster` | Clusters the map's nodes again, every `recluster_every` visitors |
| `update_variants` | Fits the model to visits older than `wait_minutes` and to late conversions |
| `publish` | Replaces this run's `geoab.site_*` rows, and deletes runs and visits past retention |
| `report` | Stores the HTML report |

A market with neither slots nor logs skips every task, and the run succeeds.

### When it fails

Serving is unaffected: `geoab serve` keeps the last policy and continues to record events. The next
successful run processes the backlog, so a failed run need not be cleared.

- **`extract`**: `geoab check` identifies the failing connection or source mapping.
- **`validate`**: the log names the check. Fix the data or the limit; later runs fail until then.
- **To stop adapting**, remove the slots in the editor. Pausing the DAG stops only learning.

A rerun resumes from the preceding run's checkpoint, so it counts no event twice. A backfill does
not change the live policy: `current_*` views and the server stay on the newest `as_of`.
"""

from airflow.sdk import chain

from geoab_tasks.orchestration.dag_factory import iterate_market_dags
from geoab_tasks.orchestration.operators import create_task_factory

create_task = create_task_factory("geoab_tasks.site.pipeline.tasks")

for dag in iterate_market_dags("site", runbook=__doc__):
    dag.max_active_runs = 1  # Each run resumes from the previous run's checkpoint.
    with dag:
        chain(
            create_task("extract"),
            create_task("validate"),
            create_task("update_map"),
            create_task("recluster"),
            create_task("update_variants"),
            create_task("publish"),
            create_task("report"),
        )
