"""The codes of the diagnostics that withhold a verdict."""

# Whether excluding the diagnostic's locations and dates can resolve it. Any can be accepted.
IS_EXCLUDABLE = {
    "arms_diverged": True,
    "control_break": False,
    "controls_disagree": True,
    "early_shift": True,
    "estimators_disagree": False,
    "influential_control": True,
    "overlapping_test": True,
    "spend_leak": True,
    "test_arm_dip": True,
    "test_arm_doubled": True,
    "test_location_dip": True,
    "test_location_silent": True,
    "test_location_spike": True,
    "too_few_days": False,
    "volume_transfer": True,
}
