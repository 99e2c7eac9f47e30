"""Geo tests: design a split of a market, assess it, and measure the lift."""

from geoab_tasks.diagnostics import Diagnostic
from geoab_tasks.geo.data.split import Exclusion, Split, Treated
from geoab_tasks.geo.design.api import design_split, explore_designs, plan_scenarios
from geoab_tasks.geo.design.assessment import Assessment, assess_split
from geoab_tasks.geo.design.balance import SizeClass, Spillover
from geoab_tasks.geo.design.feasibility import InfeasibleDesignError
from geoab_tasks.geo.design.method import Designs, KScore
from geoab_tasks.geo.design.options import DesignOptions
from geoab_tasks.geo.estimation.backtest import Backtest
from geoab_tasks.geo.estimation.lift import Lift, measure_lift
from geoab_tasks.geo.estimation.pooling import PooledEstimate, pool_estimates

__all__ = [
    "Assessment",
    "Backtest",
    "DesignOptions",
    "Designs",
    "Diagnostic",
    "Exclusion",
    "InfeasibleDesignError",
    "KScore",
    "Lift",
    "PooledEstimate",
    "SizeClass",
    "Spillover",
    "Split",
    "Treated",
    "assess_split",
    "design_split",
    "explore_designs",
    "measure_lift",
    "plan_scenarios",
    "pool_estimates",
]
