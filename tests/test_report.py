"""The data that a report embeds. tests/peers/watch/ opens the page in a browser."""

import base64
import io
import json
import math
import re

import numpy as np
import pytest
from PIL import Image

import recordmill as rm
from arrayrecord_files import write_arrayrecord
from helpers import command, example
from mds_files import write_mds
from run_files import (
    capture_parts,
    flame_frame,
    losses,
    scope,
    tfrecord,
    vor_frame,
    write_capture,
    write_events,
)


@pytest.fixture
def report(tmp_path):
    def make(*arguments, status=0):
        result = command("report", *arguments, "-o", tmp_path / "report.html")
        assert result.returncode == status, result.stderr
        html = (tmp_path / "report.html").read_text()
        assert len(html) < 3_000_000
        return json.loads(re.findall(r'type="application/json">([^<]*)</script>', html)[0])

    return make


def by_name(items):
    return {item["name"]: item for item in items}


def test_a_million_steps_keep_their_spikes(report, tmp_path):
    head, usual = capture_parts([{"frame_ms": 10, "loss": 1}])[:2], vor_frame((10, 0), [(2, 1)])
    frames = [usual] * 999_999
    spikes = {123_457: 900, 500_001: -900, 500_002: math.nan, 999_998: math.inf}
    for step, value in spikes.items():
        frames[step - 1] = vor_frame((10, 0), [(2, value)])
    (tmp_path / "a.vor").write_bytes(b"".join(head + frames))
    (series,) = by_name(report(tmp_path / "a.vor")["metrics"])["loss"]["series"]
    assert series["count"] == 1_000_000
    assert (series["x"][0], series["x"][-1]) == (0, 999_999)
    odd = {x: str(float(y)) for x, y in zip(series["x"], series["y"], strict=True) if y != 1}
    assert odd == {step: str(float(value)) for step, value in spikes.items()}


def test_the_files_of_a_restarted_run_are_one_run_though_named_singly(report, tmp_path):
    files = [write_events(tmp_path / "x", losses([n]), f"events.out.tfevents.{n}") for n in (1, 2)]
    assert [run["name"] for run in report(*files)["runs"]] == ["x"]


def test_an_episode_of_pixels_shows_its_first_frame(report, tmp_path):
    frames = np.arange(2 * 4 * 6 * 3, dtype=np.uint8).reshape(1, 2, 4, 6, 3)
    with rm.Writer(tmp_path / "a.parquet") as writer:
        writer.write_batch({"frames": frames})
    ((cell,),) = (row["cells"] for row in report(tmp_path / "a.parquet")["dataset"]["samples"])
    picture = Image.open(io.BytesIO(base64.b64decode(cell["image"].split(",")[1])))
    assert np.array_equal(picture, frames[0, 0])


def test_the_slowest_frames_keep_their_flames(report, tmp_path):
    flame = flame_frame(scope(1, 0, 5) * 100, {1: "work"})
    rows = [{"frame_ms": 50 if i % 1001 == 7 else 1, "_flame": flame} for i in range(4000)]
    flames = report(write_capture(tmp_path / "a.vor", rows))["runs"][0]["flames"]
    kept = {frame["x"] for frame in flames["frames"]}
    assert {7, 1008, 2009, 3010} < kept and len(kept) < 4000


def test_runs_of_either_format_share_their_plots(report, tmp_path):
    write_events(tmp_path / "logs" / "one", losses([0, 1, 0]))
    capture = write_capture(tmp_path / "two.vor", [{}, {"loss": 5, "<b>": 1}], {"<b>": "</script>"})
    page = report(tmp_path / "logs", capture)
    assert [run["name"] for run in page["runs"]] == ["logs/one", "two.vor"]
    metrics = by_name(page["metrics"])
    assert [(series["x"], series["y"]) for series in metrics["loss"]["series"]] == [
        ([0, 1, 0], [0, 0.25, 0]),
        ([1], [5]),
    ]
    assert metrics["<b>"]["unit"] == "</script>"
    assert page["metrics"][page["frameTime"]]["name"] == "frame_ms"


@pytest.mark.parametrize("kind", ["jpeg", "pil", "list[png]", "arrayrecord"])
def test_images_in_mds_and_arrayrecord_have_thumbnails(kind, report, tmp_path):
    image = Image.new("RGB", (12, 7), (10, 200, 30))
    image.save(png := io.BytesIO(), "PNG")
    if kind == "arrayrecord":
        source = write_arrayrecord(tmp_path / "a", [example({"x": png.getvalue()})])
    else:
        value = {"jpeg": png.getvalue(), "pil": image, "list[png]": [png.getvalue()]}[kind]
        source = write_mds(tmp_path / "a", {"x": kind}, [{"x": value}])
    (cell,) = report(source)["dataset"]["samples"][0]["cells"]
    thumbnail = Image.open(io.BytesIO(base64.b64decode(cell["image"].split(",")[1])))
    assert (thumbnail.size, thumbnail.getpixel((4, 4))) == ((12, 7), (10, 200, 30))


def test_a_data_set_has_exact_distributions_and_thumbnails(report, tmp_path):
    png = io.BytesIO()
    Image.new("RGB", (30, 300), (10, 200, 30)).save(png, "PNG")
    numbers = np.random.default_rng(0).normal(size=600).astype(np.float32)
    rows = [
        {"x": [float(x)], "ids": [7] * (i % 5 + 1), "image": [png.getvalue()]}
        | ({"kind": [b"odd\xff"]} if i % 3 else {})
        for i, x in enumerate(numbers)
    ]
    paths = [tmp_path / "a.tfrecord", tmp_path / "b.tfrecord"]
    for path, part in zip(paths, (rows[:100], rows[100:]), strict=True):
        path.write_bytes(tfrecord([example(row) for row in part]))
    data = report(*paths)["dataset"]
    assert [(s["records"], s["bytes"]) for s in data["shards"]] == [
        (100, paths[0].stat().st_size),
        (500, paths[1].stat().st_size),
    ]
    columns = by_name(data["columns"])
    values = columns["x"]["values"]
    edges = values["first"] + values["width"] * np.arange(len(values["counts"]) + 1)
    assert values["counts"] == np.histogram(numbers, edges)[0].tolist()
    assert sum(values["counts"]) == 600 and len(edges) > 32
    assert columns["ids"]["lengths"]["counts"] == [120] * 5
    assert (columns["kind"]["present"], columns["kind"]["of"]) == (400, 600)
    assert columns["kind"]["common"]["top"] == [["odd\\xff", 400]]

    assert data["samples"][-1]["row"] == 599
    cell = data["samples"][-1]["cells"][list(columns).index("image")]
    thumbnail = Image.open(io.BytesIO(base64.b64decode(cell["image"].split(",")[1])))
    assert (thumbnail.size, thumbnail.getpixel((4, 40))) == ((9, 96), (10, 200, 30))


@pytest.mark.parametrize("format", ["WEBP", "GIF", "BMP"])
def test_other_image_formats_have_thumbnails(report, tmp_path, format):
    Image.new("RGB", (6, 4), (10, 200, 30)).save(file := io.BytesIO(), format, lossless=True)
    (tmp_path / "a.tfrecord").write_bytes(tfrecord([example({"image": [file.getvalue()]})]))
    ((cell,),) = (row["cells"] for row in report(tmp_path / "a.tfrecord")["dataset"]["samples"])
    thumbnail = Image.open(io.BytesIO(base64.b64decode(cell["image"].split(",")[1])))
    assert (thumbnail.size, thumbnail.getpixel((5, 3))) == ((6, 4), (10, 200, 30))


def test_what_is_skipped_is_listed_on_the_page(report, tmp_path):
    head, *frames = capture_parts([{"frame_ms": 1}, {"frame_ms": 2}])
    (tmp_path / "a.vor").write_bytes(head + vor_frame(user=[(9, 1)]).join(frames))
    page = report(tmp_path / "a.vor", "--on-error", "skip", status=3)
    assert len(page["skipped"]) == 1 and "not been declared" in page["skipped"][0]


def test_runs_and_records_do_not_share_a_report(tmp_path):
    (tmp_path / "a.tfrecord").write_bytes(tfrecord([example({"x": [1]})]))
    capture = write_capture(tmp_path / "b.vor", [{}])
    result = command("report", capture, tmp_path / "a.tfrecord", "-o", tmp_path / "report.html")
    assert result.returncode == 2 and "a report for each" in result.stderr
    assert not (tmp_path / "report.html").exists()


def test_a_sparse_column_has_the_type_that_info_shows(report, tmp_path):
    (tmp_path / "a.ctf").write_text("|word 3:1\n")
    columns = by_name(report(tmp_path / "a.ctf")["dataset"]["columns"])
    assert columns["word"]["type"].startswith("sparse float32")


def test_a_capture_is_plotted_against_a_recorded_column(report, tmp_path):
    flame = flame_frame(scope(1, 0, 900), {1: "work"})
    rows = [{"loss": 9}, {"loss": 8, "step": 100}, {"loss": 7, "_flame": flame}]
    path = write_capture(tmp_path / "a.vor", [*rows, {"loss": 6, "step": 100.5}])
    page = report(path, "--x-axis", "step")
    metrics = by_name(page["metrics"])
    (series,) = metrics["loss"]["series"]
    assert (series["x"], series["y"]) == ([100, 100, 100.5], [8, 7, 6])
    assert page["xAxis"] == "step" and "step" not in metrics
    assert [frame["x"] for frame in page["runs"][0]["flames"]["frames"]] == [100]


def test_a_log_is_plotted_against_a_column_or_a_tag(report, tmp_path):
    write_events(tmp_path / "logs", losses(range(1, 6)) + losses([2, 4], "epoch"))

    def places(name):
        return by_name(report(tmp_path / "logs", "-x", name)["metrics"])["loss"]["series"][0]["x"]

    assert places("step") == [1, 2, 3, 4, 5]
    assert places("epoch") == [0.5, 0.5, 1, 1]
    assert places("wall_time") == [1.7e9] * 5


def test_an_axis_that_was_not_recorded_is_refused(tmp_path):
    write_events(tmp_path / "logs", losses([1]))
    write_capture(tmp_path / "a.vor", [{"loss": 1}])
    (tmp_path / "data").write_bytes(tfrecord([example({"x": 1})]))
    for source, message in {
        "logs": "no column or tag 'x'",
        "a.vor": "loss",
        "data": "not a run",
    }.items():
        result = command("report", tmp_path / source, "-x", "x", "-o", tmp_path / "page.html")
        assert result.returncode != 0 and message in result.stderr
        assert not (tmp_path / "page.html").exists()
