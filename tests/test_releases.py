"""What users stored with a release keeps opening. See releases/README.md."""

import dataclasses
import json
import shutil
import tarfile
import warnings
from pathlib import Path

import pytest

import recordmill as rm
from releases import cases
from releases.contents import contents

pytestmark = pytest.mark.filterwarnings("ignore::recordmill.DataWarning")
RELEASES = Path(__file__).parent / "releases"

# A new run of these differs from the release's, whose order came from a fault. Their states resume.
JOINS_BY_COLUMNS = {"join-large-parquet-one-column", "join-large-parquet-filtered"}
UNIT_LENGTHS = "tokens-of-a-number"


def entries(file_name):
    """The release's folder, a name and what is stored under it, for each entry of each release."""
    return [
        pytest.param(path.parent, name, entry, id=f"{path.parent.name}-{name}")
        for path in sorted(RELEASES.glob(f"*/{file_name}"))
        for name, entry in json.loads(path.read_text()).items()
    ]


@pytest.fixture(scope="session")
def inputs_of(tmp_path_factory):
    root = tmp_path_factory.mktemp("releases")
    for archive in RELEASES.glob("*/inputs.tar.xz"):
        with tarfile.open(archive) as tar:
            tar.extractall(root / archive.parent.name)
    return lambda release: root / release.name


def test_every_case_is_pinned_by_some_release():
    assert {entry.values[1] for entry in entries("states.json")} == set(cases.CASES)


@pytest.mark.parametrize(("release", "name", "expected"), entries("written.json"))
def test_a_written_file_opens_whole(release, name, expected):
    assert contents(release / "written" / name) == expected


@pytest.mark.parametrize("name", ["appended.tfrecord.gz", "appended.parquet", "appended.ctf"])
def test_a_written_file_can_be_appended_to(name, tmp_path):
    path = shutil.copy(RELEASES / "a392b0c/written" / name, tmp_path)
    with rm.Writer(path, append=True) as writer:
        writer.write_batch(rm.open(path).take([1], output="arrow"))
    assert rm.open(path).take(range(9))["id"].tolist() == [*range(8), 1]


@pytest.mark.parametrize("ranks", [cases.SAVING_RANKS, cases.OTHER_RANKS])
@pytest.mark.parametrize(("release", "name", "pinned"), entries("states.json"))
def test_a_state_resumes_with_the_same_batches(inputs_of, release, name, pinned, ranks):
    case = cases.CASES[name]
    got = cases.resume(case, case.open(inputs_of(release)), pinned["state"], ranks)
    epochs = 1 if name == UNIT_LENGTHS else 2  # Its next epoch follows the true lengths.
    assert [rank[:epochs] for rank in got] == [
        rank[:epochs] for rank in pinned["after"][str(ranks)]
    ]


@pytest.mark.parametrize(("release", "name", "pinned"), entries("states.json"))
def test_a_new_run_under_the_releases_version_has_the_same_order(inputs_of, release, name, pinned):
    case = cases.CASES[name]
    case = dataclasses.replace(case, options=case.options | {"order": pinned["state"]["version"]})
    before, state = cases.start(case, case.open(inputs_of(release)))
    if name in JOINS_BY_COLUMNS or name == UNIT_LENGTHS:
        assert before != pinned["before"]
    else:
        assert before == pinned["before"]
        assert state.items() >= pinned["state"].items()


@pytest.fixture
def first_release(inputs_of):
    """The folder of a392b0c's inputs, and its states by name."""
    folder = RELEASES / "a392b0c"
    return inputs_of(folder), json.loads((folder / "states.json").read_text())


@pytest.mark.parametrize(
    "name", [UNIT_LENGTHS, *sorted(JOINS_BY_COLUMNS), "tokens", "mixture-total"]
)
def test_an_old_run_can_be_saved_and_resumed_at_every_step(first_release, name):
    (inputs, pinned), case = first_release, cases.CASES[name]
    data, state, batches = case.open(inputs), pinned[name]["state"], []
    while state["epoch"] == cases.SAVED_EPOCH:
        loader = case.loader(data, 1, cases.OTHER_RANKS)
        loader.load_state_dict(state)
        batches.append(next(iter(loader)))
        state = json.loads(json.dumps(loader.state_dict()))
    assert case.text_of(batches) == pinned[name]["after"][str(cases.OTHER_RANKS)][1][0]


def test_a_state_that_counted_numbers_as_one_token_ends_its_epoch_so_with_a_warning(first_release):
    inputs, pinned = first_release
    pinned, case = pinned[UNIT_LENGTHS], cases.CASES[UNIT_LENGTHS]
    # The program may have had to change its budget and column, now that those mean something.
    options = case.options | {"max_tokens": 12, "length": "steps"}
    loader = cases.Case(case.open, options=options).loader(case.open(inputs), 0, cases.SAVING_RANKS)
    with pytest.warns(rm.DataWarning, match="counted each row of 'id' as one token.*from epoch 2"):
        loader.load_state_dict(pinned["state"])
    assert case.text_of(loader) == pinned["after"][str(cases.SAVING_RANKS)][0][0]
    for batch in loader:
        assert len(batch) * max(map(len, batch["steps"].to_pylist()), default=0) <= 12


def test_an_old_join_state_warns_of_what_it_lacks_and_a_later_one_holds_that(first_release):
    inputs, pinned = first_release
    narrow, wide = cases.CASES["join-large-parquet-one-column"], cases.CASES["join-large-parquet"]
    loader = narrow.loader(narrow.open(inputs), 0, cases.SAVING_RANKS)
    with pytest.warns(rm.DataWarning, match="resumes exactly if both are as they were"):
        loader.load_state_dict(pinned["join-large-parquet-one-column"]["state"])
    with pytest.raises(rm.Error, match="began in an earlier release"):
        wide.loader(wide.open(inputs), 0, cases.SAVING_RANKS).load_state_dict(loader.state_dict())


@pytest.mark.parametrize("name", ["join", "join-large-gzip", "tokens", "parquet-large-groups"])
def test_other_old_states_load_without_a_warning(first_release, name):
    (inputs, pinned), case = first_release, cases.CASES[name]
    loader = case.loader(case.open(inputs), 0, cases.SAVING_RANKS)
    with warnings.catch_warnings(action="error"):
        loader.load_state_dict(pinned[name]["state"])
    assert loader.state_dict().items() >= pinned[name]["state"].items()
