"""Reports opened in headless Chromium and used as a person would."""

import io
import shutil

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from helpers import command, example
from run_files import (
    event,
    flame_frame,
    losses,
    scope,
    simple_value,
    tfrecord,
    write_capture,
    write_events,
)

HOSTILE = "</script><img src=x onerror=alert(1)><!--<script>"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"],
        )


@pytest.fixture
def show(browser, tmp_path):
    """Opens the report on some sources. Any console message, dialog or request fails the test."""
    path = tmp_path / "report.html"
    page = browser.new_page(viewport={"width": 1280, "height": 1000}, offline=True)
    faults = []
    for name in ("console", "pageerror", "dialog"):
        page.on(name, lambda fault: faults.append(fault))
    page.on("request", lambda sent: sent.url == path.as_uri() or faults.append(sent.url))

    def open_report(*sources):
        result = command("report", *sources, "-o", path)
        assert result.returncode == 0, result.stderr
        page.goto(path.as_uri())
        settle(page)
        return page

    yield open_report
    settle(page)
    page.close()
    assert faults == []


def settle(page):
    for _ in range(3):
        page.evaluate("new Promise(requestAnimationFrame)")


def point_at(chart, fraction):
    """A place on the step axis, which has a margin for the value axis."""
    box = chart.bounding_box()
    return box["x"] + 52 + fraction * (box["width"] - 62), box["y"] + box["height"] / 2


def picture(chart):
    settle(chart.page)
    return chart.locator("canvas").evaluate("canvas => canvas.toDataURL()")


def write_run(path, frames, slow):
    def row(i):
        flame = flame_frame(scope(2 + i, 0, 900, scope(1, 0, 300)), {2 + i: f"step{i}", 1: HOSTILE})
        return {"frame_ms": 90 if i == slow else 10, "loss": i, HOSTILE: -i, "_flame": flame}

    return write_capture(path, [row(i) for i in range(frames)], {"loss": "nats", HOSTILE: HOSTILE})


def test_clicking_a_bar_shows_that_frames_flame(show, tmp_path):
    page = show(write_run(tmp_path / "a.vor", 21, 3), write_run(tmp_path / "b.vor", 21, 4))
    expect(page.locator(".flame h3")).to_have_text("Frame 3")
    page.mouse.click(*point_at(page.locator(".frames .chart").nth(1), 0.5))
    expect(page.locator(".flame .card-head")).to_contain_text("Frame 10b.vor")
    page.keyboard.press("ArrowRight")

    flame = page.locator(".flame-chart")
    flame.hover(position={"x": 900, "y": 28})
    expect(page.locator("#tooltip")).to_contain_text("step11")
    flame.click(position={"x": 100, "y": 48})
    flame.hover(position={"x": 900, "y": 48})
    expect(page.locator("#tooltip")).to_contain_text(HOSTILE)
    expect(page.locator(".metric .card-head").nth(0)).to_have_text("lossnats")
    expect(page.locator(".metric .card-head").nth(1)).to_have_text(HOSTILE * 2)
    assert page.locator("img").count() == 0


def test_the_cursor_and_the_zoom_are_shared(show, tmp_path):
    for run in ("first", "second"):
        write_events(tmp_path / "logs" / run, losses(range(101)) + losses(range(101), "other"))
    page = show(tmp_path / "logs")
    used, other = page.locator(".metric").all()
    chart = used.locator(".chart")
    page.mouse.move(*point_at(chart, 0.5))
    expect(other.locator(".legend > div")).to_have_text(["first12.5step 50", "second12.5step 50"])

    whole = picture(other)
    page.mouse.down()
    page.mouse.move(*point_at(chart, 1))
    page.mouse.up()
    assert picture(other) != whole
    page.mouse.move(*point_at(other.locator(".chart"), 0.5))
    expect(used.locator(".legend .note").first).to_have_text("step 75")
    page.click("#reset")
    assert picture(other) == whole

    page.check("#logarithmic")
    assert picture(other) != whole
    page.click("button.run >> text=second")
    expect(other.locator(".legend > div:visible")).to_have_count(1)
    page.fill("input[type=search]", "oth")
    expect(page.locator(".metric:visible h3")).to_have_text(["other"])


def test_a_spike_one_step_wide_can_be_pointed_at(show, tmp_path):
    events = [event(i, simple_value("x", 77 if i == 50_003 else i % 2)) for i in range(100_001)]
    page = show(write_events(tmp_path / "run", events))
    page.mouse.move(*point_at(page.locator(".chart"), 0.5))
    expect(page.locator(".legend > div")).to_have_text("run77step 50,003")


def test_the_public_logs_are_drawn(show, shared_data):
    page = show(shared_data / "tfevents")
    expect(page.locator("button.run")).to_have_count(6)
    page.fill("#smoothing", "60")
    page.check("#logarithmic")
    for chart in page.locator(".chart").all():
        chart.click()
    expect(page.locator(".metric h3", has_text="eval/精度")).to_have_count(1)


def test_a_run_with_no_values_says_so(show, tmp_path):
    expect(show(write_events(tmp_path / "run", [])).locator("main")).to_contain_text("No value")


def test_a_data_set_shows_columns_and_thumbnails(show, tmp_path):
    jpeg = io.BytesIO()
    Image.new("RGB", (400, 200), "red").save(jpeg, "JPEG")
    rows = [
        {"image": [jpeg.getvalue()], HOSTILE: [HOSTILE.encode()]} | ({"n": [i]} if i % 4 else {})
        for i in range(40)
    ]
    (tmp_path / "a.tfrecord").write_bytes(tfrecord([example(row) for row in rows]))
    page = show(tmp_path / "a.tfrecord")
    expect(page.locator("tr[data-name=n]")).to_contain_text("75%")
    expect(page.locator(".common .name")).to_have_text(HOSTILE)
    sizes = page.locator("img").evaluate_all("all => all.map(i => [i.naturalWidth, i.alt])")
    assert len(sizes) > 10 and all(size == [96, "400 × 200"] for size in sizes)  # noqa: RUF001
    page.locator(".column[data-name=n] .histogram > div").first.hover()
    expect(page.locator("#tooltip")).to_have_text("1 1 (3.3%)")


def test_a_recorded_axis_has_its_name_and_its_fractions(show, tmp_path):
    flame = flame_frame(scope(1, 0, 900), {1: "work"})
    rows = [{"frame_ms": 10, "loss": i, HOSTILE: i / 40, "_flame": flame} for i in range(21)]
    page = show(write_capture(tmp_path / "a.vor", rows), "-x", HOSTILE)
    page.mouse.click(*point_at(page.locator(".frames .chart"), 0.5))
    expect(page.locator(".flame h3")).to_have_text(f"{HOSTILE} 0.25")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".flame h3")).to_have_text(f"{HOSTILE} 0.275")
    page.mouse.move(*point_at(page.locator(".metric .chart").first, 0.2))
    expect(page.locator(".metric .legend > div").first).to_have_text(f"a.vor4{HOSTILE} 0.1")
    assert page.locator("img").count() == 0
