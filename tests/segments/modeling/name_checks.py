"""Checks each word of a segment's name against medians that pandas computes from raw bookings."""

import re

import pandas as pd
import pytest

HOURS = {
    "mornings": range(5, 11),
    "lunchtime": range(11, 14),
    "afternoons": range(14, 17),
    "evenings": range(17, 22),
    "nights": [22, 23, *range(5)],
}
RFM_PATTERN = re.compile(
    r"(?:(active|recent|cooling|lapsed) )?(?:(one-time|repeat|occasional|frequent) )?"
    r"(customers|(?:big|small|mid-range) spenders)"
)
QUALIFIER_PATTERN = re.compile(r"(?:last booked )?(about|on average) ([\d,.]+)(%?) (.+)")


def compute_customers(bookings, result):
    """Return a row per assigned customer, with a column for everything that a name can state."""
    as_of = pd.Timestamp(result.model.as_of)
    times = pd.to_datetime(bookings["booked_at"], format="ISO8601").dt.tz_localize(None)
    rows = bookings.assign(time=times, age=(as_of - times.dt.normalize()).dt.days)
    rows = rows[rows["age"].between(1, 730)].dropna(subset="user_id")
    rows["user_id"] = rows["user_id"].astype(str).str.removesuffix(".0")
    revenue = rows.groupby("user_id")["amount"].sum()
    rows = rows[~(rows["amount"] < 0)]
    customers = rows.groupby("user_id")["age"].agg(recency="min", tenure="max", bookings="size")
    customers["spend"] = revenue / customers["bookings"]
    span = customers["tenure"] - customers["recency"]
    customers["interval"] = span.where(span > 0) / (customers["bookings"] - 1)

    flags = {phrase: rows["time"].dt.hour.isin(hours) for phrase, hours in HOURS.items()}
    flags["weekends"] = rows["time"].dt.day_of_week >= 5
    flags["weekdays"] = ~flags["weekends"]
    for category in result.model.categories:
        column, values = category.column, rows[category.column].astype("str")
        customers[f"distinct {column}"] = values.groupby(rows["user_id"]).nunique()
        flags[f"other {column}"] = ~values.isin(category.levels)
        for level in category.levels:
            for prefix in ("", f"{column} ", f"{column}: "):
                flags[f"{prefix}{level}"] = values == level
                flags[f"{prefix}not {level}"] = values != level
    customers = customers.join(pd.DataFrame(flags).groupby(rows["user_id"]).mean())
    return result.assignments.join(customers, on="user_id")


def assert_names_true(bookings, result):
    customers = compute_customers(bookings, result)
    assert result.segments["name"].is_unique
    for segment_id, name in zip(
        result.segments["segment_id"], result.segments["name"], strict=True
    ):
        members = customers[customers["segment_id"] == segment_id]
        rfm_phrase, _, details = name.partition(": ")
        for word in filter(None, RFM_PATTERN.fullmatch(rfm_phrase.lower()).groups()):
            assert is_word_true(word, members, customers), (word, name)
        for phrase in filter(None, details.split(", ")):
            assert is_phrase_true(phrase, members), (phrase, name)


def is_word_true(word, members, customers):
    columns = ["recency", "bookings", "spend", "interval"]
    segment, market = members[columns].median(), customers[columns].median()
    interval = segment.interval if segment.bookings >= 2 else market.interval
    is_active = segment.recency <= min(90, market.recency) and not segment.recency > 3 * interval
    return {
        "active": is_active,
        "recent": is_active,
        "cooling": max(market.recency, interval) < segment.recency <= 90,
        "lapsed": segment.recency > 90 and not segment.recency < interval,
        "one-time": segment.bookings == 1,
        "repeat": segment.bookings >= 2,
        "occasional": 2 <= segment.bookings < market.bookings,
        "frequent": segment.bookings > max(4, market.bookings),
        "big spenders": segment.spend > 1.25 * market.spend > 0,
        "small spenders": 0 < segment.spend < 0.8 * market.spend,
        "mid-range spenders": 0.75 * market.spend < segment.spend < 1.35 * market.spend,
        "customers": True,
    }[word]


def is_phrase_true(phrase, members):
    if match := QUALIFIER_PATTERN.fullmatch(phrase):
        prefix, number, percent, unit = match.groups()
        if unit.startswith("distinct"):
            values = members[unit.removesuffix(" per booking")] / members["bookings"]
        elif percent:
            values = 100 * members[unit]
        else:
            values = members[{"day": "recency", "boo": "bookings", "per": "spend"}[unit[:3]]]
        expected = values.median() if prefix == "about" else values.mean()
        return float(number.replace(",", "")) == pytest.approx(expected, rel=0.051)
    if phrase.startswith("loyal to one "):
        level_counts = members[phrase.replace("loyal to one", "distinct")]
        return level_counts.median() == 1 and members["bookings"].median() >= 2
    if phrase.startswith("varied "):
        return members[phrase.replace("varied", "distinct")].median() >= 3
    return members[phrase].median() > 0.5
