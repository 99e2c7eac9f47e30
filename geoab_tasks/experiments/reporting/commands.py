"""The confirmations that `geoab experiment` prints, and the commands that unblock a verdict."""

import shlex
from dataclasses import dataclass
from urllib.parse import urlencode

from geoab_tasks.diagnostics import Diagnostic
from geoab_tasks.experiments.amendments import format_exclusion, group_exclusions
from geoab_tasks.experiments.analysis.blocking_codes import IS_EXCLUDABLE
from geoab_tasks.experiments.analysis.sequential import compute_extension_alpha, get_decision_day
from geoab_tasks.experiments.launch import PreparedLaunch
from geoab_tasks.formatting import format_count, format_list, format_percent
from geoab_tasks.geo.data.split import ALL_LOCATIONS, Exclusion
from geoab_tasks.geo.design.experiment import DAY, Amendment, Experiment

EFFECT_NAMES = {"two-sided": "change", "greater": "rise", "less": "fall"}  # by alternative
_MAX_QUERY_LENGTH = 3000  # proxies commonly refuse a URL of 8 KB


def describe_launch(result: PreparedLaunch, market: str) -> str:
    experiment, split = result.experiment, result.experiment.split
    lines = [
        f"Launched {experiment.name}: a {experiment.test_type} test from {experiment.start} to "
        f"{experiment.end}, in {format_count(len(split.test_locations), 'location')} against "
        f"{len(split.control_locations):,}."
    ]
    if experiment.starts:
        waves = (f"{len(wave):,} on {start}" for start, wave in experiment.waves.items())
        lines.append(f"Its locations start in waves: {format_list(waves, 12, keep_order=True)}.")
    if split.group_by:
        lines.append(f"Each {split.group_by} is in one arm.")
    effect = EFFECT_NAMES[split.alternative]
    if split.alternative != "two-sided":
        lines.append(f"It is one-sided: only a {effect} in {split.metric} can give a verdict.")
    if split.mde is not None:
        designed_mde = result.designed.mde
        designed = f" (as designed: {format_percent(designed_mde)})" * bool(designed_mde)
        lines.append(
            f"It can detect a {effect} in {split.metric} of {format_percent(split.mde)}{designed}."
        )
    if experiment.segments_as_of:
        lines.append(f"Customers stay in their segments of {experiment.segments_as_of}.")
    forced = [f"Forced: {experiment.forced_despite}"] if experiment.forced_despite else []
    caveats = [*list_plan_caveats(experiment), *result.caveats]
    lines += [*forced, *(f"Note: {caveat}" for caveat in caveats)]
    target = f"--market {market} --experiment {shlex.quote(experiment.name)}"
    lines += [
        f"Targeting:     geoab export google|meta|csv|geojson {target}",
        f"Final readout: geoab run readout --market {market} --as-of {experiment.final_day + DAY}",
    ]
    return "\n".join(lines)


def list_plan_caveats(experiment: Experiment) -> list[str]:
    """Return what the launch and every report must say about the plan."""
    caveats = []
    if experiment.test_type == "go-dark" and experiment.split.alternative == "greater":
        caveats.append(
            "A go-dark test with the alternative greater is probably a mistake: switching off a "
            "channel that works causes a fall, and this test can only show a rise."
        )
    waves = experiment.waves.items()
    if idle_ids := [key for start, wave in waves if start > experiment.end for key in wave]:
        caveats.append(
            f"It was stopped before {format_count(len(idle_ids), 'test location')} had started, so "
            f"these do not count: {format_list(idle_ids)}."
        )
    return caveats


def describe_stop(experiment: Experiment) -> str:
    if experiment.is_cancelled:
        return f"Cancelled {experiment.name}. Its locations are free, and its days count as normal."
    confirmation = (
        f"Stopped {experiment.name} after {experiment.end}. Its readout is final once "
        f"{experiment.final_day} is in. Undo its targeting in the ad platform yourself."
    )
    return "\n".join([confirmation, *(f"Note: {text}" for text in list_plan_caveats(experiment))])


def describe_amended_experiment(experiment: Experiment, market: str) -> str:
    """Confirm the experiment's last amendment."""
    lines = [
        f"Amendment {len(experiment.amendments)} of {experiment.name} "
        f"{describe_amendment(experiment.amendments[-1], {})}.",
        *list_amendment_effects(experiment),
        f"The next readout applies it: geoab run readout --market {market}",
    ]
    return "\n".join(lines)


def list_amendment_effects(experiment: Experiment) -> list[str]:
    """Return what follows from the experiment's last amendment, besides its own changes."""
    amendment, effects = experiment.amendments[-1], []
    if amendment.seen_through:
        effects.append(
            f"Reports will say that it followed a look at the days to {amendment.seen_through}."
        )
    if amendment.accepted_codes:
        effects.append(
            f"It accepts no incident that begins after {amendment.seen_through}."
            if amendment.seen_through
            else "There has been no readout, so it accepts such incidents on any day."
        )
    if amendment.extend_days:
        effects.append(f"The test's end moves to {experiment.end}. Extend the campaign yourself.")
    if amendment.extend_days and amendment.seen_through:
        effects.append(
            f"Unless the days to {get_decision_day(experiment)} give a verdict, one needs "
            f"p < {compute_extension_alpha(experiment):.2g}."
        )
    return effects


def describe_amendment(amendment: Amendment, location_names: dict[str, str]) -> str:
    """Return its changes as one line."""
    names = location_names | {ALL_LOCATIONS: "all locations"}
    changes = [
        f"excludes {format_list((names.get(key, key) for key in location_ids), 20)} "
        f"from {start} to {end}"
        for (start, end), location_ids in group_exclusions(amendment.exclusions).items()
    ]
    if amendment.extend_days:
        changes.append(f"extends the test by {format_count(amendment.extend_days, 'day')}")
    changes += [f"accepts {code}" for code in amendment.accepted_codes]
    return "; ".join(changes)


@dataclass(frozen=True)
class Resolution:
    """An amendment that resolves a blocking diagnostic. It has exclusions or an accepted code."""

    condition: str  # when to choose it: "If it is the campaign's own effect"
    label: str  # of a link to the amend form: "Accept it"
    exclusions: tuple[Exclusion, ...] = ()
    accepted_codes: tuple[str, ...] = ()
    diagnostic_key: str = ""  # with `exclusions`: CODE:FROM:TO

    @property
    def query(self) -> dict[str, list[str]]:
        """What pre-fills the amend form. If `options` is too long, the form looks them up."""
        is_too_long = len(urlencode(self.options, doseq=True)) > _MAX_QUERY_LENGTH
        return {"diagnostic": [self.diagnostic_key]} if is_too_long else self.options

    @property
    def options(self) -> dict[str, list[str]]:
        """The values of `geoab experiment amend`'s options."""
        return {
            "exclude": list(map(format_exclusion, self.exclusions)),
            "accept": list(self.accepted_codes),
        }


def list_resolutions(diagnostic: Diagnostic) -> list[Resolution]:
    """Return the alternative amendments that resolve a blocking diagnostic."""
    resolutions = []
    if IS_EXCLUDABLE[diagnostic.code] and diagnostic.start and diagnostic.end:
        exclusions = tuple(
            Exclusion(location_id, diagnostic.start, diagnostic.end)
            for location_id in diagnostic.location_ids or [ALL_LOCATIONS]
        )
        key = f"{diagnostic.code}:{diagnostic.start}:{diagnostic.end}"
        resolutions.append(
            Resolution("To leave it out", "Exclude these days", exclusions, diagnostic_key=key)
        )
    is_coverage = diagnostic.code == "too_few_days"
    condition = (
        "To judge it on these days alone" if is_coverage else "If it is the campaign's own effect"
    )
    return [*resolutions, Resolution(condition, "Accept it", accepted_codes=(diagnostic.code,))]


def format_resolution(diagnostic: Diagnostic, market: str, name: str) -> str:
    """Return the commands that resolve a blocking diagnostic, one per line."""
    command = ["geoab", "experiment", "amend", name, "--market", market, "--reason", "REASON"]
    lines = ["If the data is wrong, correct it and run the readout again."]
    for resolution in list_resolutions(diagnostic):
        arguments = [
            argument
            for option, values in resolution.options.items()
            for value in values
            for argument in (f"--{option}", value)
        ]
        lines.append(f"{resolution.condition}: {shlex.join([*command, *arguments])}")
    return "\n".join(lines)
