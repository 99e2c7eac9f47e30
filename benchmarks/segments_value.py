"""Score and time forecasts of each customer's next 91 days, beside lifetimes and a regression.

pip install lifetimes==0.11.3
python -m benchmarks.segments_value [--cutoffs 3] [--customers N] [FILE ...]

Each FILE is a CSV of bookings with user_id, booked_at and amount. Guests and refunds are dropped,
because the peers take neither. Without a file, N customers are simulated.
"""

import argparse
import contextlib
import datetime as dt
import io
import time

import numpy as np
import pandas as pd
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import d2_tweedie_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from geoab_tasks.segments import predict_value
from geoab_tasks.simulation.repeat_buying import simulate_repeat_bookings

HORIZON_DAYS, MIN_HISTORY_DAYS = 91, 175


def forecast_with_geoab(bookings, as_of):
    values = predict_value(bookings.drop(columns="age"), as_of=as_of.date())
    return values.set_index("user_id")["expected_revenue"]


def rank_by_rfm(bookings, as_of):
    customers = bookings.groupby("user_id")
    traits = [-customers["age"].min(), customers.size(), customers["amount"].sum()]
    return sum(np.ceil(trait.rank(pct=True) * 5) for trait in traits)


def forecast_with_lifetimes(bookings, as_of):
    """BG/NBD times Gamma-Gamma, on booking days, in weeks."""
    import lifetimes

    daily = bookings.groupby(["user_id", "age"], as_index=False)["amount"].sum().groupby("user_id")
    tenures, counts, means = daily["age"].max() / 7, daily.size(), daily["amount"].mean()
    statistics = counts - 1, tenures - daily["age"].min() / 7, tenures
    amounts = means / means.median()
    with contextlib.redirect_stdout(io.StringIO()):
        timing = lifetimes.BetaGeoFitter(1e-3).fit(*statistics)
        spending = lifetimes.GammaGammaFitter(1e-4).fit(counts, amounts)
    expected_amounts = spending.conditional_expected_average_profit(counts, amounts)
    return timing.predict(HORIZON_DAYS / 7, *statistics) * expected_amounts * means.median()


def forecast_with_ensemble(bookings, as_of):
    """The mean of lifetimes and a Poisson regression on up to ten earlier cutoffs."""

    def build_features(age):
        rows = bookings[bookings["age"] > age]
        ages = rows["age"] - age
        decays = {half_life: 0.5 ** (ages / half_life) for half_life in (21, 90, 365)}
        decayed = pd.concat(
            [*decays.values(), *(d * rows["amount"] for d in decays.values())], axis=1
        )
        user_ids = rows["user_id"]
        columns = [
            ages.groupby(user_ids).agg(["min", "max", "size"]),
            rows["amount"].groupby(user_ids).mean(),
            decayed.groupby(user_ids).sum(),
        ]
        return np.log1p(pd.concat(columns, axis=1))

    features, outcomes = [], []
    for age in range(HORIZON_DAYS, bookings["age"].max() - 28, 30)[:10]:
        features.append(build_features(age))
        outcomes.append(sum_revenue(bookings, features[-1].index, age))
    unit = bookings["amount"].mean()
    regression = make_pipeline(
        StandardScaler(), PoissonRegressor(alpha=1e-4, solver="newton-cholesky")
    )
    regression.fit(np.vstack(features), np.concatenate(outcomes) / unit)
    forecast = unit * regression.predict(build_features(0).to_numpy())
    return (forecast_with_lifetimes(bookings, as_of) + forecast) / 2


def sum_revenue(bookings, user_ids, age):
    """Sum the horizon that starts `age` days before the cutoff."""
    period = bookings[bookings["age"].between(age - HORIZON_DAYS + 1, age)]
    return period.groupby("user_id")["amount"].sum().reindex(user_ids, fill_value=0)


def score_cutoff(forecast_function, bookings, as_of):
    bookings = bookings.assign(age=(as_of - bookings["booked_at"].dt.normalize()).dt.days)
    history = bookings[bookings["age"] > 0]
    actual = sum_revenue(bookings, history["user_id"].unique(), 0)
    start_time = time.process_time()
    forecast = forecast_function(history, as_of)
    cpu_seconds = time.process_time() - start_time
    forecast = forecast.reindex(actual.index).fillna(0).clip(lower=actual.mean() / 1000)
    ranked = actual.groupby(forecast).transform("mean")[forecast.sort_values().index]
    scores = {"capture": ranked.tail(len(ranked) // 5).sum() / actual.sum()}
    if forecast_function is not rank_by_rfm:
        scores["deviance"] = 1 - d2_tweedie_score(actual, forecast, power=1)
        scores["total_error"] = abs(forecast.sum() / actual.sum() - 1)
    return scores | {"cpu_seconds": cpu_seconds}


def read_bookings(path):
    rows = pd.read_csv(path, usecols=["user_id", "booked_at", "amount"], dtype={"user_id": str})
    rows["booked_at"] = pd.to_datetime(rows["booked_at"], utc=True).dt.tz_localize(None)
    return rows.dropna().query("amount > 0")


TOOLS = {
    "geoab": forecast_with_geoab,
    "rfm": rank_by_rfm,
    "lifetimes": forecast_with_lifetimes,
    "ensemble": forecast_with_ensemble,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="*")
    parser.add_argument("--cutoffs", type=int, default=3, help="one horizon apart")
    parser.add_argument("--customers", type=int, default=1_000_000)
    args = parser.parse_args()
    for path in args.files or [None]:
        if path:
            bookings = read_bookings(path)
        else:
            rng = np.random.default_rng(0)
            bookings = simulate_repeat_bookings(rng, args.customers, end=dt.date(2026, 3, 2))
        first_time, last_day = bookings["booked_at"].min(), bookings["booked_at"].max().normalize()
        cutoffs = last_day - pd.to_timedelta(HORIZON_DAYS * np.arange(1, args.cutoffs + 1), "D")
        cutoffs = cutoffs[(cutoffs - first_time).days >= MIN_HISTORY_DAYS]
        means = {
            name: pd.DataFrame(score_cutoff(function, bookings, as_of) for as_of in cutoffs).mean()
            for name, function in TOOLS.items()
        }
        print(f"{path or 'simulated'}: {len(bookings):,} bookings, {len(cutoffs)} cutoffs")
        print(pd.DataFrame(means).T.round(3).to_string(na_rep=""), flush=True)


if __name__ == "__main__":
    main()
