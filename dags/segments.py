"""
## Customer segments

Groups the market's customers by booking behavior, with segment ids that are stable across runs,
and forecasts each customer's value. It reads only bookings before `as_of`; settings are
under `[markets.NAME.segments]`.

| Task | Does |
|---|---|
| `extract` | Reads the bookings per customer and per day, and loads the reference model |
| `validate` | Checks the counts; results are in `geoab.validation_results` |
| `transform` | Screens the features, and fits a Johnson curve to each |
| `cluster` | Runs k-means for each K, and scores the fits |
| `choose_k` | Tests for natural groups, selects K, and matches the segments to the reference |
| `score` | Assigns the customers: one mapped task per `shard_customers` |
| `profile` | Computes means, z-scores, drift, the backtest and migration |
| `backtest_value` | Compares the value model with RFM and last period's spend, on held-out days |
| `fit_value` | Fits the best of them to the whole history |
| `score_value` | Forecasts each customer, in the same shards as `score` |
| `profile_value` | Sums the forecasts by segment and tier |
| `publish` | Replaces this date's rows in all tables, and deletes expired customer rows |
| `report` | Stores the HTML report |

### When it fails

Until `publish` succeeds, readers keep the previous segments.

- **`extract`**: `geoab check` identifies the faulty connection or source mapping.
- **`validate`**: the log names the check. Fix the data or the limit, then clear `extract` with its
  downstream tasks; a task cleared alone reuses the old data and settings.
  If it names an `as_of` that works, you can also trigger a new run with that date.
- **`transform`, `cluster`**: the customers are too few or too similar for `min_k` segments.
- **`score` or `score_value` runs out of memory**: lower `shard_customers`, and clear `extract`.

### Ids

The market's first published run is its reference, until `geoab segments pin` names another. A
published id never goes to another segment. After a warning about drift, read the report and pin
that run.

If runs that need new ids overlap, the first to publish allocates them. In the others, `publish`
repeats `choose_k`, `score` and both profiles, without holding the publish lock.
"""

from airflow.sdk import TaskGroup, chain

from geoab_tasks.orchestration.dag_factory import iterate_market_dags
from geoab_tasks.orchestration.operators import TaskOperator, create_task_factory

TASKS_MODULE = "geoab_tasks.segments.pipeline.tasks"
create_task = create_task_factory(TASKS_MODULE)

for dag in iterate_market_dags("segments", runbook=__doc__):
    with dag:
        with TaskGroup("fit", prefix_group_id=False) as fit:
            transform, cluster = create_task("transform"), create_task("cluster")
            choose_k = create_task("choose_k")
            chain(transform, cluster, choose_k)
        with TaskGroup("value", prefix_group_id=False) as value:
            backtest_value, fit_value = create_task("backtest_value"), create_task("fit_value")
            chain(backtest_value, fit_value)
        score, score_value = (
            TaskOperator.partial(task_id=name, function=f"{TASKS_MODULE}.{name}").expand(
                arguments=fitting_task.output
            )
            for name, fitting_task in (("score", choose_k), ("score_value", fit_value))
        )
        profile, profile_value = create_task("profile"), create_task("profile_value")
        chain(
            create_task("extract"),
            create_task("validate"),
            [fit, value],
            [score, score_value],
            [profile, profile_value],
            create_task("publish"),
            create_task("report"),
        )
        chain(score, profile_value)
