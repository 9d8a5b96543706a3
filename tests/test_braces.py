"""Brace patterns, which every format and every way of reading takes."""

import pytest

import recordmill as rm
from helpers import command, ids, write_jsonl
from token_files import write_megatron

pytestmark = pytest.mark.filterwarnings("error::recordmill.DataWarning")


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Writes a file of one row under each name, whose `id` is the name's position."""
    monkeypatch.chdir(tmp_path)

    def write(*names):
        for number, name in enumerate(names):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            write_jsonl(tmp_path / name, [{"id": number}])

    return write


def read(source, **options):
    return ids(rm.open(source, **options).batches(4))


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("p-{008..011}", ["p-008", "p-009", "p-010", "p-011"]),
        ("p-{8..11}", ["p-8", "p-9", "p-10", "p-11"]),
        ("p-{0..10..5}", ["p-0", "p-5", "p-10"]),
        ("p-{10..09}", ["p-10", "p-09"]),
        ("p-{3..3}", ["p-3"]),
        ("p-{a..c}", ["p-a", "p-b", "p-c"]),
        ("{b,a}/{1..2}", ["b/1", "b/2", "a/1", "a/2"]),
        ("p{,-{x,{1..2}}}", ["p", "p-x", "p-1", "p-2"]),
        ("{old}{{1..2}{1...2}", ["{old}{1{1...2}", "{old}{2{1...2}"]),
        ("b-{1..2}.x::a.x", ["b-1.x", "b-2.x", "a.x"]),
        ("{b,a}/*.jsonl", ["b/1.jsonl", "b/2.jsonl", "a/1.jsonl"]),
        ("{b,a}", ["b/1.jsonl", "a/1.jsonl"]),
        ("{b,a}@1", ["b-00000-of-00001", "a-00000-of-00001"]),
        ("{" + "a" * 200 + "," + "b" * 200 + "}", ["a" * 200, "b" * 200]),
    ],
)
def test_a_pattern_stands_for_its_paths_in_order(pattern, names, files):
    files(*names, "p-other")
    assert read(pattern) == ids(rm.stream(pattern)) == list(range(len(names)))


def test_lists_commands_and_following_take_patterns(files):
    files("p-0", "p-1", "q-0")
    assert read(["q-{0..0}", "p-{0,1}"]) == [2, 0, 1]
    assert command("count", "p-{0..1}").stdout.split()[0] == "2"
    assert ids(rm.stream("p-{0..5}", follow=True, idle_timeout=0.1)) == [0, 1]


def test_token_files_may_be_named_by_prefix_or_in_pairs(tmp_path):
    for n in range(2):
        write_megatron(tmp_path / f"c{n}", [[n]], "uint16")
    for pattern in ("c{0..1}", "c{0..1}.{bin,idx}"):
        assert rm.open(tmp_path / pattern).take([0, 1])["input_ids"].tolist() == [[0], [1]]
        assert len(rm.open(tmp_path / pattern)) == 2


def test_braces_in_the_name_of_a_file_or_folder_stand_for_themselves(files):
    files("p-{0..1}", "p-0", "p-1", "{a,b}/q-0.jsonl", "{a,b}/q-1.jsonl", "a/q-0.jsonl", "x.a::b")
    assert read("p-{0..1}") == read("p-{0..1}*") == [0]
    assert read("{a,b}") == read("{a,b}/*") == read("{a,b}/q-{0..1}.jsonl") == [3, 4]
    assert read("x.a::b") == [6]


def test_missing_shards_are_named(files):
    files("p-0", "p-2")
    with pytest.raises(rm.Error, match=r"2 of its 4 shards are missing: p-1, p-3.*skip") as caught:
        rm.open("p-{0..3}")
    assert caught.value.kind == "not_found"
    with pytest.warns(rm.DataWarning, match="missing: p-1, p-3"):
        assert read("p-{0..3}", missing_shards="skip") == [0, 1]
    with pytest.raises(rm.Error, match="none of its shards exists, such as p-00"):
        rm.open("p-{00..03}", missing_shards="skip")


@pytest.mark.parametrize(
    ("pattern", "limit"),
    [
        ("p-{0..999999999999999999}", "BRACE_PATHS"),
        ("{a,b}" * 2000, "BRACE_PATHS"),
        ("{0..99999}" + "x" * 100_000, "BRACE_PATHS"),
        ("{a," * 5000 + "}" * 5000, "NESTING"),
    ],
    ids=["range", "product", "size", "depth"],
)
def test_an_expansion_past_the_limit_is_refused(pattern, limit, files):
    with pytest.raises(rm.Error, match=f"RECORDMILL_MAX_{limit}") as caught:
        rm.open(pattern)
    assert caught.value.kind == "limit"


def test_the_limit_can_be_moved(files, monkeypatch):
    files("p-0", "p-1", "p-2")
    monkeypatch.setenv("RECORDMILL_MAX_BRACE_PATHS", "2")
    assert read("p-{0..1}") == [0, 1]
    with pytest.raises(rm.Error, match="3 is past the limit of 2"):
        rm.open("p-{0..2}")
