"""Display labels and value formats for features."""

from geoab_tasks.formatting import format_decimal, format_money, format_number, format_percent
from geoab_tasks.segments.features.definitions import Feature
from geoab_tasks.segments.modeling.vocabulary import describe_level

# The name of each of these features equals its kind.
RFM_LABELS = {
    "recency": "Days since last booking",
    "frequency": "Bookings",
    "monetary": "Spend per booking",
}


def format_feature_label(feature: Feature) -> str:
    if feature.kind == "variety":
        return f"Variety of {feature.column.replace('_', ' ')}"
    if feature.kind == "share":
        phrase = describe_level(feature, with_column=True)
        return phrase[0].upper() + phrase[1:]
    return RFM_LABELS[feature.kind]


def format_feature_value(feature: Feature, value: float, currency: str) -> str:
    if feature.kind == "monetary":
        return format_money(value, currency)
    if feature.kind == "share":
        return format_percent(value, 0)
    return format_number(value) if value % 1 == 0 else format_decimal(value)
