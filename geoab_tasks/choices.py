"""Option values that the CLI shares with other layers. `geoab --help` must not import pydantic."""

from typing import Literal

Pipeline = Literal["geo", "segments", "readout", "site"]
EstimatorName = Literal["weighted", "tbr", "synthetic_control", "synthetic_did", "auto"]
Alternative = Literal["two-sided", "greater", "less"]
TestType = Literal["hold-back", "heavy-up", "go-dark"]
