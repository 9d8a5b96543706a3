"""What users stored with a release keeps opening. See releases/README.md."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest

import recordmill as rm
from releases import cases
from releases.contents import contents

pytestmark = pytest.mark.filterwarnings("ignore::recordmill.DataWarning")
RELEASES = Path(__file__).parent / "releases"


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
    assert got == pinned["after"][str(ranks)]


@pytest.mark.parametrize(("release", "name", "pinned"), entries("states.json"))
def test_a_new_run_has_the_same_order(inputs_of, release, name, pinned):
    case = cases.CASES[name]
    before, state = cases.start(case, case.open(inputs_of(release)))
    assert before == pinned["before"]
    assert state.items() >= pinned["state"].items()
