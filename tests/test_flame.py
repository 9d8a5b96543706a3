import json

import pytest

import recordmill as rm
from helpers import command
from run_files import flame_frame, scope, write_capture

SAMPLES = [
    "tiny.pfd4",
    "edge_cases.puffin",
    "train_delta.puffin",
    "train_sampled_full_table.puffin",
    "train_sampled_missing_names.puffin",
]
STEP = scope(1, 1000, 4000, scope(2, 2000, 3001, data=b"b0"))
NAMES = {1: "step", 2: "fwd"}


def picked(table, *names):
    return list(zip(*(table[name].to_pylist() for name in names), strict=True))


@pytest.mark.parametrize("name", SAMPLES)
def test_scopes_equal_those_of_puffins_own_reader(shared_data, tmp_path, name):
    path = shared_data / "vor" / name
    frames = json.loads(path.with_suffix(".expected.json").read_text())["frames"]
    threads, expected = {}, []
    for row, frame in enumerate(frames):
        for thread in frame["threads"]:
            number = threads.setdefault((thread["start_time_ns"], thread["name"]), len(threads))
            expected += [
                (row, frame["frame_index"], thread["name"], number, name or f"<scope {id}>", *rest)
                for id, name, *rest in thread["scopes"]
            ]
    columns = ("frame", "thread", "thread_id", "name", "data", "start", "duration", "depth")
    assert picked(rm.scopes(path), *columns) == [row[1:] for row in expected]

    data = path.read_bytes()
    rows = [{"_flame": data[frame["offset"] :][: frame["length"]]} for frame in frames]
    capture = rm.open(write_capture(tmp_path / "a.vor", rows))
    assert picked(rm.scopes(capture), *columns) == [(row[0], *row[2:]) for row in expected]


def test_an_old_version_is_unsupported(shared_data):
    with pytest.raises(rm.Error, match="PFD3") as caught:
        rm.scopes(shared_data / "vor" / "capture_PFD3.puffin")
    assert caught.value.kind == "unsupported"


@pytest.mark.parametrize("compression", [0, 1, 2])
def test_one_frames_bytes_decode_in_every_compression(compression):
    table = rm.scopes(flame_frame(STEP, NAMES, index=7, compression=compression))
    assert picked(table, "frame", "name", "duration", "depth") == [
        (7, "step", 3000, 0),
        (7, "fwd", 1001, 1),
    ]


def test_each_capture_has_its_own_scope_names(tmp_path):
    for name in "ab":
        frames = [flame_frame(scope(1, 0, 5), names) for names in ({1: name}, {}, {1: "later"})]
        write_capture(tmp_path / f"{name}.vor", [{}, *({"_flame": frame} for frame in frames)])
    assert picked(rm.scopes(tmp_path), "frame", "name") == list(
        zip([1, 2, 3, 5, 6, 7], "aaabbb", strict=True)
    )


def test_deep_nesting_needs_no_stack():
    depth = 200_000
    opening, closing = scope(1, 0, 1)[:-17], scope(1, 0, 1)[-9:]
    sizes = (len(scope(1, 0, 1)) * inside for inside in reversed(range(depth)))
    stream = b"".join(opening + size.to_bytes(8, "little") for size in sizes) + closing * depth
    assert rm.scopes(flame_frame(stream, NAMES))["depth"][-1].as_py() == depth - 1


def test_data_that_was_cut_inside_a_character_keeps_its_valid_start():
    frame = flame_frame(scope(1, 0, 1, data="aé".encode()[:-1]), NAMES)
    assert rm.scopes(frame)["data"].to_pylist() == ["a"]


@pytest.mark.parametrize(
    ("stream", "cause"),
    [
        (scope(1, 5, 4), "stops before it starts"),
        (scope(1, 0, 1)[:-17] + b"\xff" * 8, "never closed"),
        (scope(1, 0, 1).replace(b")", b"]"), "lacks its"),
    ],
)
def test_a_broken_frame_is_an_error_at_its_row(tmp_path, stream, cause):
    rows = [{"_flame": flame_frame(part, NAMES)} for part in (STEP, stream, STEP)]
    path = write_capture(tmp_path / "a.vor", rows)
    with pytest.raises(rm.Error, match=cause) as caught:
        rm.scopes(path)
    assert (caught.value.path, caught.value.record) == (str(path), 1)
    with pytest.warns(Warning, match=cause):
        assert rm.scopes(rm.open(path, on_error="skip"))["frame"].to_pylist() == [0, 0, 2, 2]


@pytest.mark.filterwarnings("ignore::recordmill.DataWarning")
def test_a_broken_frame_in_a_puffin_file_can_be_skipped(tmp_path):
    first, last = (flame_frame(STEP, NAMES, index=index) for index in (0, 2))
    broken = flame_frame(scope(1, 5, 4), NAMES, index=1) + b"PFD4" * 3
    path, trace = tmp_path / "a.puffin", tmp_path / "trace.json"
    path.write_bytes(b"PUF0" + first + broken + last + last[:-5])
    assert command("trace", path, "-o", trace).returncode == 1
    result = command("trace", path, "-o", trace, "--on-error", "skip")
    assert (result.returncode, result.stderr.count("skipped:")) == (3, 2)
    assert f"byte {4 + len(first)}, record 1" in result.stderr
    events = json.loads(trace.read_text())["traceEvents"]
    assert [e["args"]["frame"] for e in events if e["ph"] != "M"] == [0, 0, 2, 2]


def test_every_cut_of_a_frame_is_an_error():
    frame = flame_frame(STEP, NAMES)
    for cut in range(1, len(frame)):
        with pytest.raises(rm.Error):
            rm.scopes(frame[:cut])


def test_a_trace_counts_exact_microseconds_from_the_earliest_scope(tmp_path):
    epoch = 1_798_195_917_166_374_691
    name = 'quote " and \\ 損失'
    first = flame_frame(scope(1, epoch + 1001, epoch + 3003, data=b"\t"), {1: name})
    second = flame_frame(scope(2, epoch, epoch + 9000), {2: "long"}, thread="")
    path = write_capture(tmp_path / "a.vor", [{"_flame": first}, {}, {"_flame": second}])
    assert command("trace", path, "-o", tmp_path / "trace.json").returncode == 0
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert {e["tid"]: e["args"]["name"] for e in events if e["ph"] == "M"} == {
        1: "main",
        2: "thread 1",
    }
    assert [(e["name"], e["tid"], e["ts"], e["dur"], e["args"]) for e in events[2:]] == [
        (name, 1, 1.001, 2.002, {"frame": 0, "data": "\t"}),
        ("long", 2, 0, 9, {"frame": 2}),
    ]


def test_a_trace_of_a_run_without_flames_says_how_to_get_them(tmp_path):
    path = write_capture(tmp_path / "a.vor", [{}])
    result = command("trace", path, "-o", tmp_path / "trace.json")
    assert result.returncode == 1 and "VOR_RECORD_FLAME" in result.stderr
    assert not (tmp_path / "trace.json").exists()
