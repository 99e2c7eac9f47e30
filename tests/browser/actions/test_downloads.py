"""The ad platforms' files, in Chromium."""

from playwright.sync_api import expect

from tests.browser.actions.support import (
    MARKET,
    PREFIX,
    TODAY,
    cancel_experiments,
    press_button,
    read_rows,
)


def download_file(page, link):
    with page.expect_download() as download:
        link.click()
    return download.value.suggested_filename, download.value.path().read_bytes()


def test_downloads_in_airflow_equal_the_cli_files(
    up, page, design_id, run_cli, launch_running, tmp_path
):
    arms = read_rows(up, "geo_design_locations").query(f"design_id == '{design_id}'")
    last_id = arms.query("arm == 'test'")["location_id"].iloc[-1]
    (tmp_path / "starts.csv").write_text(f"location_id,start\n{last_id},{TODAY}\n")
    name = "aalto ä.1"
    experiment_path = launch_running(name, "--starts", tmp_path / "starts.csv")
    frame = page.frame_locator("iframe[title=geoab]")
    for path, target, wave_count in (
        (f"{PREFIX}/designs/{design_id}", ("--design", design_id), 1),
        (experiment_path, ("--experiment", name), 2),
    ):
        page.goto(f"{up.url}/plugin/geoab{path}/downloads")
        files = {}
        for title, export_format in ("CSV", "csv"), ("GeoJSON", "geojson"):
            files.update([download_file(page, frame.get_by_role("link", name=f"Download {title}"))])
            run_cli("export", export_format, *target)
        for title, export_format, label, option, value in (
            ("Meta", "meta", "Radius in km", "--radius-km", "9"),
            ("Google Ads", "google", "Campaign", "--campaign", "Kevät & co"),
        ):
            frame.get_by_role("link", name=title, exact=True).click()
            frame.get_by_label(label).fill(value)
            frame.get_by_role("button", name=f"Create the {title} file").click()
            result = frame.get_by_role("status")
            expect(result.get_by_role("link")).to_have_count(wave_count)
            files.update(download_file(page, link) for link in result.get_by_role("link").all())
            _, *notes = run_cli("export", export_format, *target, option, value).splitlines()
            assert notes
            for note in notes:
                expect(result).to_contain_text(note.strip())
        cli_paths = (up.geoab.home / "exports").glob(f"{MARKET}-{target[1]}-*")
        assert files == {cli_path.name: cli_path.read_bytes() for cli_path in cli_paths}
        assert len(files) == 2 + 2 * wave_count


def test_refused_export_shows_its_reason(up, page, launch_running):
    page.goto(up.url + launch_running("dark", "--type", "go-dark") + "/downloads")
    assert press_button(page, "Create the Google Ads file") == 422
    expect(page.get_by_role("alert")).to_contain_text("Set “Campaign” to the running campaign")
    page.get_by_role("link", name="Meta", exact=True).click()
    page.get_by_label("Country").fill("FI")
    page.get_by_label("Radius in km").fill("81")
    assert press_button(page, "Create the Meta file") == 422
    expect(page.get_by_role("alert")).to_contain_text("“Radius in km” is 81")
    expect(page.get_by_label("Country")).to_have_value("FI")
    cancel_experiments(up)
    assert page.reload().status == 409
