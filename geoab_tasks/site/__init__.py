"""Site adaptation: learns the best page for each cluster of visitors, and serves it.

Each subpackage imports only from those above it:

    visitors/    encodes features, and clusters visitors on a Kohonen map
    traffic/     detects bursts of bots and missing conversions
    bandit/      models conversion, and derives the policy from the model
    storage/     reads and writes layouts, checkpoints and events in Postgres
    serving/     the HTTP service; a visitor gets a page in serving/assignment.py
    reporting/   the report and its summary
    pipeline/    the DAG's tasks
"""

from geoab_tasks.site.bandit.findings import Findings
from geoab_tasks.site.bandit.holdout import HoldoutLift, measure_lift
from geoab_tasks.site.bandit.layout import ORIGINAL
from geoab_tasks.site.bandit.optimizer import Optimizer
from geoab_tasks.site.bandit.pages import variant_id
from geoab_tasks.site.bandit.policy import PageAssignment, Policy

__all__ = [
    "ORIGINAL",
    "Findings",
    "HoldoutLift",
    "Optimizer",
    "PageAssignment",
    "Policy",
    "measure_lift",
    "variant_id",
]
