"""What unnest adds to a step: numbers, goals, and stand-ins for absent lists."""

import pickle
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import recordmill as rm
from helpers import open_records
from tfds_files import ROBOT, episode, write_robot, write_tfds

IMAGE, ACTION, WRIST = "steps/observation/image", "steps/action", "steps/observation/wrist"
LENGTHS = [1 + n * 3 % 7 for n in range(10)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_robot(tmp_path_factory.mktemp("robot"))


@pytest.fixture(scope="module")
def steps(folder):
    episodes = rm.open(folder, split="train")
    return episodes.unnest("steps", offsets={IMAGE: [-1, 0]}, numbers=True, goals=[IMAGE, ACTION])


def goals(batches):
    """(episode, step, goal) of each row."""
    names = ("_episode", "_step", "_goal_step")
    return [
        row for batch in batches for row in zip(*(batch[n].tolist() for n in names), strict=True)
    ]


def test_a_step_knows_its_place(steps):
    batch = steps.select(["_steps", "_episode", "_step"]).take(range(len(steps)))
    wanted = [(n, t, length) for n, length in enumerate(LENGTHS) for t in range(length)]
    assert list(zip(batch["_episode"], batch["_step"], batch["_steps"], strict=True)) == wanted


def test_a_goal_is_a_later_step_of_the_same_episode(steps):
    for batch in steps.batches(8, shuffle=True, seed=5):
        goal, last = batch["_goal_step"], batch["_steps"] - 1
        assert ((goal > batch["_step"]) | (goal == last)).all() and (goal <= last).all()
        pixels = batch[f"{IMAGE}_goal"]
        assert pixels.shape == (len(goal), 4, 6, 3)
        np.testing.assert_array_equal(pixels[:, 0, 0, :2].T, [batch["_episode"], goal])
        np.testing.assert_array_equal(batch[f"{ACTION}_goal"][:, 0], 100 * batch["_episode"] + goal)


@pytest.mark.parametrize(("within", "reach"), [(None, 6), (2, 2)])
def test_each_step_within_reach_is_as_likely(folder, within, reach):
    steps = rm.open(folder, split="train[2:3]").unnest("steps", goals=[ACTION], goal_within=within)
    repeated = rm.mix([steps[:1].select(["_goal_step"])], total=600 * reach)
    counts = Counter(int(goal) for batch in repeated.batches(500) for goal in batch["_goal_step"])
    assert sorted(counts) == list(range(1, reach + 1))
    assert all(500 < count < 700 for count in counts.values())


def test_a_goal_depends_on_seed_epoch_and_row_alone(steps):
    def drawn(data=steps, epoch=1, size=4, **options):
        loader = data.batches(size, **{"seed": 9} | options)
        loader.set_epoch(epoch)
        return set(goals(loader))

    wanted = drawn()
    assert drawn(size=13, shuffle=True, threads=3) == wanted
    assert set().union(*(drawn(rank=r, world_size=3) for r in range(3))) == wanted
    assert drawn(pickle.loads(pickle.dumps(steps))) == wanted
    assert drawn(epoch=2) != wanted != drawn(seed=10)

    numbered = steps.with_row_numbers()
    rows = numbered.select(["_row"])
    backwards = steps.subset(range(len(steps) - 1, -1, -1))
    for view in (numbered, backwards, numbered.join(rows, "_row"), rows.join(numbered, "_row")):
        assert drawn(view) == wanted == drawn(view, shuffle=True)
    assert drawn(steps[5:]) < wanted
    assert drawn(epoch=0, seed=0) == set(goals([steps.take(range(len(steps)))]))


def test_resume_keeps_the_goals_of_a_mixture(steps):
    mixture = rm.mix([steps, steps], total=300)
    loader, other = (mixture.batches(10, shuffle=True) for _ in range(2))
    batches = iter(loader)
    next(batches)
    other.load_state_dict(loader.state_dict())
    assert goals(other) == goals(batches)


def test_the_draws_never_change(steps):
    loader = steps[5:12].batches(7, seed=1)
    drawn = [[goal for _, _, goal in goals(loader)] for _ in range(2)]
    assert drawn == [[6, 2, 4, 6, 5, 6, 6], [1, 2, 6, 5, 5, 6, 6]]


def test_a_goal_decodes_one_frame(tmp_path):
    broken = episode(0, 6)
    broken[IMAGE][3] = b"no image"
    episodes = rm.open(write_tfds(tmp_path, ROBOT, train=[[broken]]), split="train")
    steps = episodes.unnest("steps", goals=[IMAGE], goal_within=1)
    assert steps.take([0, 1, 4, 5])[f"{IMAGE}_goal"][:, 0, 0, 1].tolist() == [1, 2, 5, 5]
    with pytest.raises(rm.Error, match=f"column '{IMAGE}_goal'"):
        steps[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"goals": ["episode_id"]}, "not a list under the prefix"),
        ({"goals": ["steps/nothing"]}, "no column 'steps/nothing'"),
        ({"goals": [ACTION, ACTION]}, "there already|twice"),
        ({"goal_within": 3}, "goal_within needs `goals`"),
        ({"goals": [ACTION], "goal_within": 0}, "at least 1"),
    ],
)
def test_wrong_goals(folder, arguments, message):
    with pytest.raises(ValueError, match=message):
        rm.open(folder, split="train").unnest("steps", **arguments)


@pytest.mark.parametrize("offsets", [{}, {WRIST: [-1, 0]}])
@pytest.mark.parametrize("shape", [None, (None, None, 3), (None, None, None, 3)])
@pytest.mark.parametrize("absent", [{"optional": True}, {"default": 9}])
def test_a_camera_that_a_set_lacks_keeps_its_axes(folder, shape, offsets, absent):
    def steps(**key):
        camera = rm.Feature("uint8", shape, encoding="image", resize=(2, 5), **absent, **key)
        episodes = rm.open(folder, split="val", features={WRIST: camera})
        return episodes.unnest("steps", offsets=offsets, goals=[WRIST])

    having, lacking = steps(key=IMAGE), steps()
    assert lacking.schema == having.schema
    (batch,) = rm.mix([having, lacking]).batches(10)
    assert batch[WRIST].shape == (10, *[2] * len(offsets), 2, 5, 3)
    for frames in (batch[WRIST], batch[f"{WRIST}_goal"]):
        filled = np.ma.filled(frames, 9).reshape(10, -1)
        np.testing.assert_array_equal((filled == 9).all(axis=1), batch["_source"] == 1)


@pytest.mark.parametrize(
    ("feature", "wanted"),
    [
        (rm.Feature("float32", (None,), default=2), 2),
        (rm.Feature("float32", default=2), 2),
        (rm.Feature("float32", (None, 3), default=2), [2, 2, 2]),
        (rm.Feature("float32", (None, 3), default=[1, 2, 3]), [1, 2, 3]),
        (rm.Feature("float32", default=[1, 2, 3]), [1, 2, 3]),
    ],
)
def test_a_default_fills_each_step_of_a_column_that_no_record_has(folder, feature, wanted):
    episodes = rm.open(folder, split="val", features={"steps/extra": feature})
    assert episodes.unnest("steps").take(range(5))["steps/extra"].tolist() == [wanted] * 5
    windows = episodes.unnest("steps", offsets={"steps/extra": [0, 1]})
    assert windows.take(range(5))["steps/extra"].tolist() == [[wanted] * 2] * 5


def test_a_default_fills_each_step_of_the_episodes_that_lack_it(tmp_path):
    rows = [
        {"s/t": [0, 1], "s/reward": [0.5, 1.5]},
        {"s/t": [0, 1, 2]},
        {"s/t": [0], "s/reward": [2.5]},
    ]
    features = {"s/t": rm.Feature(), "s/reward": rm.Feature("float64", (None,), default=-1)}
    steps = open_records(tmp_path / "a", rows, features=features).unnest("s")
    assert steps.take(range(6))["s/reward"].tolist() == [0.5, 1.5, -1, -1, -1, 2.5]
    assert not steps.schema.field("s/reward").nullable


def test_a_default_for_episodes_of_a_fixed_length_stays_whole(tmp_path):
    pq.write_table(pa.table({"s/t": [[0, 1], None]}), tmp_path / "a.parquet")
    features = {"s/t": rm.Feature(shape=(2,), default=[7, 8])}
    steps = rm.open(tmp_path / "a.parquet", features=features).unnest("s")
    assert steps.take(range(4))["s/t"].tolist() == [0, 1, 7, 8]


def test_goals_are_drawn_the_same_through_added_columns(steps, tmp_path):
    def drawn(view):
        loader = view.batches(16, shuffle=True)
        return [set(goals(loader)) for _ in range(2)]

    mapped = steps.map(lambda batch: {"next": batch["_step"] + 1}, tmp_path / "cache", ["_step"])
    first, second = drawn(steps)
    assert first != second
    assert drawn(mapped) == drawn(steps.with_row_numbers()) == [first, second]
