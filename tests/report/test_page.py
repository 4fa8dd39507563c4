"""The report page, in headless Chromium."""

import base64
import io
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from memq.analysis.table_export import format_csv
from memq.evaluation.attention import AttentionStats
from tests.support.requirements import skip_unless_ci
from tests.support.saved_runs import build_report, save_run

RUN_NAMES = ("<script>", '"><img src=x onerror=alert(1)><!--')
CHROMIUM_FLAGS = [
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync",
]  # fmt: skip


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    directory = tmp_path_factory.mktemp("runs")
    for name, net in zip(RUN_NAMES, ("drqn", "frmqn"), strict=True):
        save_run(directory / name, f"net={net} eval.episodes=8")
    report = build_report(directory)
    # An untrained agent never reaches the junction, so the junction data is made up.
    [rendered] = report.sections
    rendered.section.runs[1].attention_stats = [
        AttentionStats(1, 0.1, 0.2),
        AttentionStats(0.8, 0.2, 0.4),
    ]
    _, episodes = rendered.episodes[1]
    high_res_frames = list(episodes[0].frames.repeat(2, axis=1).repeat(2, axis=2))
    episodes[0] = episodes[0]._replace(junction_steps=range(7, 9), high_res_frames=high_res_frames)
    return report


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        skip_unless_ci("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


@pytest.fixture(name="page")
def open_page(browser, report, tmp_path):
    """The open page. The test fails on any console message, error, dialog or further request."""
    path = tmp_path / "report.html"
    events = []
    path.write_bytes(report.render_page())
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    for event_name in "console", "pageerror", "dialog":
        page.on(event_name, lambda event: events.append(event))
    page.on(
        "request", lambda request: request.url.startswith("data:") or events.append(request.url)
    )
    page.goto(path.as_uri())
    yield page
    page.close()
    assert events == [path.as_uri()]


def test_page_loads_completely_and_escapes_names(page, report):
    assert page.locator(".runs tbody th").all_inner_texts() == list(RUN_NAMES)
    assert page.locator("option").first.text_content().startswith("<script>: unseen map")
    assert page.locator("img[src]").evaluate_all(
        "images => images.every(image => image.naturalWidth > 0)"
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= 1280
    cells = page.locator(".attention tbody td").all_inner_texts()
    assert cells == ["yes", "90.0%", "15.0%", "30.0%", "100.0%", "2 of 24"]
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").first.click()
    assert download.value.path().read_bytes() == format_csv(report.sections[0].tables[0]).encode()


def test_viewer_steps_through_episode(page, report):
    (_, drqn_episodes), (_, frmqn_episodes) = report.sections[0].episodes
    trace = frmqn_episodes[0].trace
    status = page.locator(".status")
    assert page.locator(".attended").is_hidden()
    page.locator("select").select_option(index=len(drqn_episodes))
    assert status.inner_text().startswith("Step 7 of 100, at the junction.")

    page.locator(".viewer").press("Home")
    for key in "ArrowLeft", "ArrowRight", "ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft":
        page.locator(".viewer").press(key)
    page.get_by_role("slider").press("ArrowRight")
    assert status.inner_text().startswith("Step 4 of 100.")
    q_values = [float(text) for text in page.locator(".q-value .number").all_inner_texts()]
    np.testing.assert_allclose(q_values, trace.q_values[4], atol=6e-4)
    bars = page.locator(".thumbnails button").evaluate_all(
        "bars => bars.map(bar => parseFloat(bar.style.getPropertyValue('--weight')) / 100)"
    )
    np.testing.assert_allclose(bars[:6], [*trace.attention[4], 0, 0], atol=6e-3)
    current_frame = page.locator(".thumbnails .current img").get_attribute("src")
    assert page.locator(".observation").get_attribute("src") == current_frame

    page.get_by_role("slider").fill("100")
    assert status.inner_text().startswith("Ended after 100 steps: timeout.")
    page.locator(".thumbnails button").nth(20).click()
    assert status.inner_text().startswith("Step 20 of 100.")
    page.get_by_role("button", name="To the junction").click()
    assert status.inner_text().startswith("Step 7 ")


def test_viewer_shows_high_res_frame_of_current_step(page, report):
    (_, drqn_episodes), (_, frmqn_episodes) = report.sections[0].episodes
    assert page.locator(".high-res").is_hidden()
    page.locator("select").select_option(index=len(drqn_episodes))
    assert page.locator(".high-res img").is_visible()
    for step in 0, 1, 100:
        page.get_by_role("slider").fill(str(step))
        data = base64.b64decode(
            page.locator(".high-res img").get_attribute("src").partition(",")[2]
        )
        image = Image.open(io.BytesIO(data))
        np.testing.assert_array_equal(image, frmqn_episodes[0].high_res_frames[step])
