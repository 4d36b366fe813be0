"""The HTML report, in headless Chromium."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.fleet.conftest import MARKUP

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(
    not (CHROMIUM or os.environ.get("LAB_REQUIRED")),
    reason="needs chromium: use sudo tests/run --lab",
)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser, cli, snapshots, tmp_path):
    cli("fleet", "doctor", "--from", snapshots, "--html", tmp_path / "fleet.html")
    page, events = browser.new_page(), []
    for kind in ("request", "pageerror", "dialog", "console"):
        page.on(kind, lambda event: events.append(getattr(event, "url", event)))
    page.goto((tmp_path / "fleet.html").as_uri())
    yield page
    assert events == [page.url]  # it fetches nothing else, and raises nothing
    page.close()


def shown(page):
    return page.locator("#hosts tbody:visible th").all_inner_texts()


def test_it_sorts_by_a_column_in_natural_order(page):
    page.fill("#filter", "desk")
    page.get_by_role("button", name="Host", exact=True).click()
    assert shown(page) == ["desk-1", "desk-2", "desk-10", "desk-old"]
    for _ in range(2):
        page.locator("#hosts thead").get_by_role("button", name="Firmware").click()
    assert shown(page)[0] == "desk-old"


def test_it_filters_by_cause_verdict_and_drift(page):
    page.get_by_role("button", name="2 with iommu-disabled").click()
    assert (shown(page), page.inner_text("#shown")) == (["halo-1", "halo-2"], "2 of 11")
    page.fill("#filter", "")
    page.select_option("#verdict", "unreachable")
    assert shown(page) == ["attic"]
    page.select_option("#verdict", "ready")
    page.check("#drifting")
    assert shown(page) == ["desk-old"]


def test_markup_in_a_name_or_a_log_line_stays_text(page):
    host = page.locator("#hosts tbody", has_text="onerror")
    assert not host.locator("li", has_text="smu cmd 4").is_visible()
    host.get_by_role("button").click()
    assert f"</script>{MARKUP}" in host.locator("li", has_text="smu cmd 4").inner_text()
    assert f"</td>{MARKUP}" in host.locator("th").inner_text()
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)


def test_broken_hosts_come_first_and_each_kind_is_in_natural_order(page):
    assert shown(page)[1:] == [
        *("halo-1", "halo-2", "new-1", "new-2", "shut-out", "attic"),
        *("desk-1", "desk-2", "desk-10", "desk-old"),
    ]


def test_a_row_has_the_age_changes_service_profile_and_tool(page):
    def row(name):
        cells = page.locator("#hosts tbody", has_text=name).locator("tr").first.locator("td")
        return [" ".join(text.split()) for text in cells.all_inner_texts()[2:7]]

    assert row("desk-2") == ["5 hours", "no record", "active", "default", "0.1.7"]
    assert row("halo-1") == ["3 days", "2 kernel options", "none", "default", "none"]
    page.get_by_role("button", name="halo-1").click()
    assert page.get_by_text("kernel options: none -> amd_iommu=off").is_visible()
    page.get_by_role("button", name="Age", exact=True).click()
    assert [name for name in shown(page) if name in ("halo-1", "desk-2")] == ["desk-2", "halo-1"]
