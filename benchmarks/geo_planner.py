"""The planner's CPU time, and the false alarms of designs that a tight budget chose.

python -m benchmarks.geo_planner
"""

import time

import numpy as np

from geoab_tasks import geo
from geoab_tasks.simulation.markets import simulate_market

DURATIONS_DAYS = [21, 28, 42]
MARKET_COUNT = 50
HISTORY_DAYS = 238
BUDGET_FRACTION = 0.6  # of what the design without a budget needs


def measure_time(location_count: int) -> str:
    market = simulate_market(location_count, 448)
    daily, started = market.to_daily(), time.process_time()
    table = geo.plan_scenarios(
        daily, market.locations, durations_days=DURATIONS_DAYS, test_shares=[0.2, 0.3]
    )
    share_seconds, started = time.process_time() - started, time.process_time()
    geo.plan_scenarios(
        daily,
        market.locations,
        durations_days=DURATIONS_DAYS,
        budgets=table["incremental_needed"].max() * np.array([0.1, 0.5, 2]),
        cost_per_incremental_order=1,
    )
    return (
        f"{location_count} locations, 3 durations: 2 shares {share_seconds:.1f} s, "
        f"3 budgets {time.process_time() - started:.1f} s"
    )


def has_false_alarm(seed: int) -> bool:
    market = simulate_market(60, HISTORY_DAYS + 28, seed=seed, events=False)
    history = market.to_daily(HISTORY_DAYS)
    needed = geo.assess_split(history, geo.design_split(history, None)).incremental_needed
    [split] = geo.plan_scenarios(
        history,
        None,
        durations_days=[28],
        budgets=[BUDGET_FRACTION * needed],
        cost_per_incremental_order=1,
    )["split"]
    start, end = market.get_date(HISTORY_DAYS), market.get_date(-1)
    lift = geo.measure_lift(market.to_daily(), split, start=start, end=end)
    return bool(lift.p_value < split.alpha)


if __name__ == "__main__":
    for size in 100, 3000:
        print(measure_time(size), flush=True)
    false_alarm_count = sum(map(has_false_alarm, range(MARKET_COUNT)))
    print(f"False alarms with a tight budget: {false_alarm_count} of {MARKET_COUNT}")
