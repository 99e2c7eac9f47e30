"""The geo DAG's tasks. From `cluster` to `calibrate`, each is a stage of the configured method."""

from dataclasses import replace

from geoab_tasks.config.design import DesignMethodName
from geoab_tasks.diagnostics import Diagnostic
from geoab_tasks.errors import DataError
from geoab_tasks.geo.data.split import Split
from geoab_tasks.geo.design.assessment import Assessment, assess_split
from geoab_tasks.geo.design.method import Designs
from geoab_tasks.geo.design.planner import adopt_stored_split
from geoab_tasks.geo.design.results import (
    METHOD_TITLES,
    AssessedDesign,
    DesignResults,
    summarize_locations,
)
from geoab_tasks.geo.design.zalando.method import KMeansSummary
from geoab_tasks.geo.pipeline.artifacts import (
    ASSESSED_DESIGNS,
    AVAILABILITY,
    CALIBRATED_DESIGNS,
    CLUSTERINGS,
    COMPARED_DESIGNS,
    DESIGN_INPUTS,
    K_CHOICE,
    KMEANS_CLUSTERS,
    KMEANS_RESTARTS,
    KMEANS_SCORES,
    KMEANS_SUMMARY,
    LOCATIONS,
    ORDER_ARTIFACTS,
    ORDERS,
    REGIONS,
    SEGMENT_MIX,
    SPLITS,
)
from geoab_tasks.geo.pipeline.as_of_search import search_source_if_history_is_short
from geoab_tasks.geo.pipeline.design_context import extract_availability, extract_segment_mix
from geoab_tasks.geo.pipeline.extraction import (
    extract_orders,
    read_location_names,
    read_staged_daily,
    read_staged_locations,
)
from geoab_tasks.geo.pipeline.methods import load_method, load_zalando_method
from geoab_tasks.geo.pipeline.plan_runs import add_plan_designs, read_stored_splits, store_plan
from geoab_tasks.geo.pipeline.tables import add_designs, build_design_frame, build_run_tables
from geoab_tasks.parallel import limit_blas_threads, map_in_parallel
from geoab_tasks.runs.publish import open_partition
from geoab_tasks.runs.run import Run
from geoab_tasks.runs.task import declare_task
from geoab_tasks.runs.user_suites import USER_SUITE_RESULTS
from geoab_tasks.warehouse.sources import Sources

_RESULTS = (
    ORDERS,
    LOCATIONS,
    CALIBRATED_DESIGNS,
    COMPARED_DESIGNS,
    ASSESSED_DESIGNS,
    *KMEANS_SUMMARY,
)


@declare_task(writes=[*ORDER_ARTIFACTS, AVAILABILITY, SEGMENT_MIX])
def extract(run: Run, sources: Sources) -> None:
    settings = run.market.geo
    extract_orders(
        run, sources, history_days=settings.history_days, required_metrics=[settings.metric]
    )
    search_source_if_history_is_short(run, sources)
    extract_availability(run)
    extract_segment_mix(run, sources)


@declare_task(reads=[*ORDER_ARTIFACTS, USER_SUITE_RESULTS])
def validate(run: Run) -> None:
    from geoab_tasks.geo.pipeline.suites import build_design_checks
    from geoab_tasks.runs.audit import audit_extraction

    audit_extraction(run, build_design_checks(run), read_location_names(run))


@declare_task(reads=DESIGN_INPUTS, writes=[CLUSTERINGS])
@limit_blas_threads()
def cluster(run: Run) -> None:
    run.write_json(CLUSTERINGS, load_method(run).cluster())


@declare_task(reads=[*DESIGN_INPUTS, CLUSTERINGS], writes=[K_CHOICE])
@limit_blas_threads()
def choose_k(run: Run) -> None:
    run.write_json(K_CHOICE, load_method(run).choose_k(run.read_json(CLUSTERINGS)))


@declare_task(reads=[*DESIGN_INPUTS, CLUSTERINGS, K_CHOICE], writes=[REGIONS])
@limit_blas_threads()
def group_regions(run: Run) -> None:
    regions = load_method(run).group_regions(run.read_json(CLUSTERINGS), run.read_json(K_CHOICE))
    run.write_json(REGIONS, regions)


@declare_task(reads=[*DESIGN_INPUTS, K_CHOICE, REGIONS], writes=[SPLITS])
@limit_blas_threads()
def assign_arms(run: Run) -> None:
    splits = load_method(run).assign_arms(run.read_json(K_CHOICE), run.read_json(REGIONS))
    run.write_json(SPLITS, splits)


@declare_task(
    reads=[*DESIGN_INPUTS, CLUSTERINGS, K_CHOICE, REGIONS, SPLITS], writes=[CALIBRATED_DESIGNS]
)
@limit_blas_threads()
def calibrate(run: Run) -> None:
    designs = load_method(run).calibrate(
        run.read_json(CLUSTERINGS),
        run.read_json(K_CHOICE),
        run.read_json(REGIONS),
        run.read_json(SPLITS),
    )
    run.write_json(CALIBRATED_DESIGNS, designs)


@declare_task(reads=DESIGN_INPUTS, writes=[COMPARED_DESIGNS])
@limit_blas_threads()
def compare_methods(run: Run) -> None:
    """Run every stage of the other method, so that the report can show what it would detect."""
    name, designs = _get_compared_method(run), Designs(splits=(), k_scores=())
    try:
        method = load_method(run, name)
        if method.inputs.points is not None:  # a caveat of the recommended split explains this
            designs = method.run()
    except DataError as error:
        _report_comparison_error(run, name, error)
    run.write_json(COMPARED_DESIGNS, designs)


@declare_task(reads=DESIGN_INPUTS, writes=KMEANS_SUMMARY)
def check_stability(run: Run) -> None:
    summary = load_zalando_method(run).summarize_clusters(run.market.geo.restarts)
    run.write_frame(KMEANS_SCORES, summary.scores)
    run.write_frame(KMEANS_CLUSTERS, summary.clusters)
    run.write_frame(KMEANS_RESTARTS, summary.restarts)


@declare_task(
    reads=[ORDERS, LOCATIONS, AVAILABILITY, CALIBRATED_DESIGNS, COMPARED_DESIGNS],
    writes=[ASSESSED_DESIGNS],
)
def aa_check(run: Run) -> None:
    """Run each split's A/A check, with the rest of its assessment."""
    daily, locations = read_staged_daily(run), read_staged_locations(run)
    start = run.read_json(AVAILABILITY).start
    candidates = _list_splits_to_assess(run)

    def assess(split: Split) -> Assessment | DataError:
        try:
            return assess_split(
                daily,
                split,
                locations,
                start=start,
                cost_per_incremental_order=run.market.geo.cost_per_incremental_order,
                cost_per_incremental_unit=run.market.geo.cost_per_incremental_unit,
            )
        except DataError as error:
            return error

    assessments = map_in_parallel(assess, [split for _, split in candidates])
    designs: dict[str, AssessedDesign] = {}
    for (method, split), assessment in zip(candidates, assessments, strict=True):
        if isinstance(assessment, DataError):
            _report_comparison_error(run, method, assessment)
        else:
            design = AssessedDesign(method, replace(split, mde=assessment.mde), assessment)
            designs.setdefault(split.design_id, design)
    run.write_json(ASSESSED_DESIGNS, list(designs.values()))
    location_names = read_location_names(run)
    for diagnostic in next(iter(designs.values())).assessment.diagnostics:
        run.add_diagnostic(diagnostic, location_names=location_names)


@declare_task(reads=[*_RESULTS, AVAILABILITY])
def publish(run: Run) -> None:
    results = _read_results(run)
    if run.pipeline == "plan":
        _publish_what_if(run, results)
        return
    with open_partition(run) as partition:
        for table, rows in build_run_tables(results).items():
            partition.replace(table, rows)
        add_designs(partition, build_design_frame(results), results.location_summary)


@declare_task(reads=[*_RESULTS, AVAILABILITY])
def report(run: Run) -> None:
    from geoab_tasks.geo.reporting.report import build_report_context
    from geoab_tasks.geo.reporting.summary import summarize_design
    from geoab_tasks.runs.report import store_report

    results = _read_results(run)
    summary = summarize_design(results, run.market, run.read_json(AVAILABILITY).start)
    store_report(
        run,
        "geoab_tasks.geo.reporting",
        "design.html",
        summary=summary.text,
        design_summary=summary,
        has_unit_cost=run.market.geo.cost_per_incremental_unit is not None,
        **build_report_context(results, run.market),
    )


def _publish_what_if(run: Run, results: DesignResults) -> None:
    if not add_plan_designs(run, build_design_frame(results), results.location_summary):
        aa_check(run)
        results = _read_results(run)
    rows = results.build_split_frame()
    scenarios = rows.assign(
        budget=run.market.geo.budget,
        actual_share=rows["test_share"],
        test_count=rows["test_locations"],
        spend_needed=rows["budget_needed"],
        is_best=rows.index == next(iter(rows.index[rows["is_testable"]]), None),
    )
    store_plan(run, scenarios)


def _get_compared_method(run: Run) -> DesignMethodName:
    return "zalando" if run.market.geo.method == "search" else "search"


def _report_comparison_error(run: Run, method: DesignMethodName, error: DataError) -> None:
    """Turn `error` into a diagnostic, or raise it if `method` is the configured one."""
    if method == run.market.geo.method:
        raise error
    message = f"{METHOD_TITLES[method]} has no split to compare with. {error}"
    run.add_diagnostic(Diagnostic("comparison_unavailable", "info", message))


def _list_splits_to_assess(run: Run) -> list[tuple[DesignMethodName, Split]]:
    splits = [
        (method, split)
        for method, designs in _read_designs_by_method(run).items()
        for split in designs.splits
    ]
    # A published run depends only on its own data. A what-if shows what a launch will get.
    is_what_if = run.pipeline == "plan"
    stored = read_stored_splits(run, (split.design_id for _, split in splits)) if is_what_if else {}
    return [
        (method, adopt_stored_split(split, stored.get(split.design_id))) for method, split in splits
    ]


def _read_designs_by_method(run: Run) -> dict[DesignMethodName, Designs]:
    return {
        run.market.geo.method: run.read_json(CALIBRATED_DESIGNS),
        _get_compared_method(run): run.read_json(COMPARED_DESIGNS),
    }


def _read_results(run: Run) -> DesignResults:
    daily = read_staged_daily(run)
    return DesignResults(
        daily=daily,
        location_summary=summarize_locations(
            daily, read_staged_locations(run), run.market.geo.group_by
        ),
        kmeans=KMeansSummary(*map(run.read_frame, KMEANS_SUMMARY)),
        search_scores=_read_designs_by_method(run)["search"].k_scores,
        designs=run.read_json(ASSESSED_DESIGNS),
    )
