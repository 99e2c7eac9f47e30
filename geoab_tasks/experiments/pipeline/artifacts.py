"""The values that the readout DAG's tasks exchange, besides geo's ORDER_ARTIFACTS."""

from geoab_tasks.experiments.analysis.readout import Readout
from geoab_tasks.geo.design.experiment import Experiment
from geoab_tasks.runs.artifacts import FrameArtifact, JsonArtifact

LAUNCHED_EXPERIMENTS = JsonArtifact("launched", list[Experiment])
DUE_EXPERIMENTS = JsonArtifact("due", list[Experiment])
# Of finished experiments that are due only because ANALYSIS_VERSION has risen.
OUTDATED_NAMES = JsonArtifact("outdated", list[str])

SPEND = FrameArtifact("spend", ("date", "location_id", "channel", "cost"))
DUPLICATE_SPEND = FrameArtifact("duplicate_spend", ("example", "total"))
SEGMENT_NAMES = FrameArtifact("segment_names", ("experiment", "segment_id", "name"))
# One per experiment with frozen segments, keyed by its name.
SEGMENT_ORDERS = FrameArtifact(
    "by_segment", ("date", "location_id", "segment_id", "orders", "revenue")
)

READOUTS = JsonArtifact("readouts", list[Readout])
