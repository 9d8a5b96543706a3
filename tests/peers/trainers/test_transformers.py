"""recordmill.hf trains, resumes and evaluates. This file is also a torchrun job."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
import trl
from accelerate import Accelerator

import recordmill as rm
import recordmill.hf
from ranks import EXAMPLES, ids_in, note_step, steps_of, torchrun
from token_files import write_megatron

sys.path.append(str(EXAMPLES))
from toy_text import toy_model, toy_tokenizer

RECORDS = 53
pytestmark = pytest.mark.filterwarnings("ignore")


def write_data(folder):
    ids = np.arange(RECORDS)
    tokens = [[2 + (i + k) % 30 for k in range(2 + i * 7 % 11)] for i in ids]
    with rm.Writer(folder / "ids.parquet", shard_size=4) as writer:
        writer.write_batch({"id": ids, "label": ids / 10, "input_ids": tokens})
    return rm.open(folder / "ids-*")


@pytest.fixture
def ds(tmp_path):
    return write_data(tmp_path)


class Regressor(torch.nn.Module):
    """Notes the records that it is trained on."""

    def __init__(self, folder, run):
        super().__init__()
        self.folder, self.run = folder, run
        self.weight = torch.nn.Parameter(torch.zeros(1))

    def forward(self, id, labels):
        if self.training:
            rank = torch.distributed.get_rank() if torch.distributed.is_initialized() else 0
            note_step(self.folder, self.run, rank, id)
        guess = self.weight * id
        return {"loss": (guess - labels).square().mean(), "logits": guess + id}


def arguments(folder, kind=transformers.TrainingArguments, **given):
    defaults = {"use_cpu": True, "bf16": False, "disable_tqdm": True, "save_strategy": "no"}
    return kind(str(folder), **defaults | given)


def train(folder, run, loader, resume=None, callbacks=None, **given):
    settings = {"num_train_epochs": 3, "save_strategy": "steps", "save_steps": 1} | given
    model = Regressor(folder, run)
    args = arguments(folder / run, learning_rate=0.01, **settings)
    trainer = recordmill.hf.Trainer(model, args, train_dataset=loader, callbacks=callbacks)
    trainer.train(resume and str(resume))
    return model.weight.item()


BY_ROWS = {"batch_size": 8, "shuffle": True}
BY_TOKENS = {"max_tokens": 30, "length": "input_ids", "shuffle": True}


def uneven(ds):
    """A loader whose first three epochs do not all have the same number of steps."""
    mixed = rm.mix([ds[:20], ds[20:]], weights=[3, 1], total=RECORDS)
    loader = mixed.batches(**BY_TOKENS, seed=2)
    assert len({loader.steps_in(epoch) for epoch in range(3)}) > 1
    return loader


@pytest.mark.parametrize("make", [lambda ds: ds.batches(**BY_ROWS), uneven], ids=["rows", "tokens"])
@pytest.mark.parametrize("accumulation", [1, 3])
def test_every_checkpoint_resumes_to_the_same_batches_and_weights(tmp_path, ds, make, accumulation):
    settings = {"gradient_accumulation_steps": accumulation}
    weight = train(tmp_path, "whole", make(ds), **settings)
    plain = make(ds)
    epochs = [[batch["id"].tolist() for batch in plain] for _ in range(3)]
    updates = [e[at : at + accumulation] for e in epochs for at in range(0, len(e), accumulation)]
    assert steps_of(tmp_path, "whole") == [[ids for update in updates for ids in update]]
    for done in range(1, len(updates) + 1):
        checkpoint = tmp_path / "whole" / f"checkpoint-{done}"
        resumed = train(
            tmp_path, f"from{done}", make(ds), checkpoint, save_strategy="no", **settings
        )
        rest = [ids for update in updates[done:] for ids in update]
        assert steps_of(tmp_path, f"from{done}") == ([rest] if rest else [])
        assert resumed == weight


@pytest.mark.parametrize(
    ("settings", "steps"), [({"max_steps": 16}, 16), ({"num_train_epochs": 1.5}, 11)]
)
def test_a_run_ends_where_its_arguments_say(tmp_path, ds, settings, steps):
    train(tmp_path, "a", ds.batches(**BY_ROWS), **settings)
    train(tmp_path, "b", ds.batches(**BY_ROWS), tmp_path / "a/checkpoint-9", **settings)
    (whole,) = steps_of(tmp_path, "a")
    assert len(whole) == steps
    assert steps_of(tmp_path, "b") == [whole[9:]]


def test_a_checkpoint_inside_an_update_repeats_that_update(tmp_path, ds):
    class SaveInside(transformers.TrainerCallback):
        def on_pre_optimizer_step(self, args, state, control, **_):
            if state.global_step == 2:
                trainer._save_checkpoint(trainer.model, None)  # As enable_jit_checkpoint does.

    args = arguments(tmp_path / "a", num_train_epochs=3)
    loader, model = ds.batches(**BY_ROWS), Regressor(tmp_path, "a")
    trainer = recordmill.hf.Trainer(model, args, train_dataset=loader, callbacks=[SaveInside()])
    trainer.train()
    train(tmp_path, "b", ds.batches(**BY_ROWS), tmp_path / "a/checkpoint-2")
    assert steps_of(tmp_path, "b") == [steps_of(tmp_path, "a")[0][2:]]


def test_a_checkpoint_without_the_loader_is_refused_unless_the_place_is_ignored(tmp_path, ds):
    train(tmp_path, "a", ds.batches(**BY_ROWS))
    checkpoint = tmp_path / "a/checkpoint-9"
    (checkpoint / "recordmill_state.json").unlink()
    with pytest.raises(rm.Error, match="ignore_data_skip=True"):
        train(tmp_path, "b", ds.batches(**BY_ROWS), checkpoint)
    train(tmp_path, "b", ds.batches(**BY_ROWS), checkpoint, ignore_data_skip=True)
    assert steps_of(tmp_path, "b") == [steps_of(tmp_path, "a")[0][7:]]


def test_evaluating_on_the_training_loader_does_not_move_it(tmp_path, ds):
    loader = ds.batches(**BY_ROWS)
    args = arguments(tmp_path, num_train_epochs=1, eval_strategy="steps", eval_steps=2)
    recordmill.hf.Trainer(
        Regressor(tmp_path, "a"), args, train_dataset=loader, eval_dataset={"same": loader}
    ).train()
    assert ids_in(steps_of(tmp_path, "a")) == list(range(RECORDS))


def mean_token_loss(model, documents):
    """Each document on its own."""
    rows = [torch.tensor(document) for document in documents]
    with torch.no_grad():
        losses = [
            torch.nn.functional.cross_entropy(
                model(row[None]).logits[0, :-1], row[1:], reduction="none"
            )
            for row in rows
        ]
    return torch.cat(losses).mean().item()


class SFTTrainer(recordmill.hf.TrainerMixin, trl.SFTTrainer):
    pass


def language_trainer(kind, folder, loader, model=None, **given):
    args = arguments(
        folder, trl.SFTConfig if kind is SFTTrainer else transformers.TrainingArguments
    )
    return kind(
        model or toy_model(), args, train_dataset=loader, processing_class=toy_tokenizer(), **given
    )


def sharp_model():
    """With weights so large that what a token attends to shows in the loss."""
    model = toy_model()
    for weights in model.parameters():
        torch.nn.init.normal_(weights, std=0.7)
    return model


@pytest.mark.parametrize("kind", [recordmill.hf.Trainer, SFTTrainer])
@pytest.mark.parametrize("loading", [{}, {"output": "torch"}, {"padded": 7, "last": "pad"}])
@pytest.mark.parametrize("collated", [False, True])
def test_padding_counts_for_nothing(tmp_path, ds, kind, loading, collated):
    ds = ds.select(["id", "input_ids"])
    collator = transformers.DataCollatorForLanguageModeling(toy_tokenizer(), mlm=False)
    given = {"data_collator": collator} if collated else {}
    trainer = language_trainer(kind, tmp_path, ds.batches(4), sharp_model(), **given)
    expected = mean_token_loss(sharp_model(), [row["input_ids"] for row in ds])
    loss = trainer.evaluate(ds.batches(64, **loading))["eval_loss"]
    assert loss == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("by_batch", [False, True])
def test_a_classifier_gets_its_labels_and_a_mask(tmp_path, ds, by_batch):
    config = toy_model().config
    config.num_labels, config.pad_token_id = 1, 0
    model = transformers.LlamaForSequenceClassification(config)
    seen = []

    def metrics(result, compute_result=True):
        seen.extend(zip(result.label_ids.tolist(), result.predictions[:, 0].tolist(), strict=True))
        return {"records": len(seen)} if compute_result else {}

    args = arguments(tmp_path, max_steps=2, batch_eval_metrics=by_batch)
    trainer = recordmill.hf.Trainer(
        model, args, train_dataset=ds.batches(8), compute_metrics=metrics
    )
    trainer.train()
    assert trainer.evaluate(ds.batches(8))["eval_records"] == RECORDS
    alone = [
        (row["label"], model(torch.tensor(row["input_ids"])[None]).logits.item()) for row in ds
    ]
    assert np.allclose(seen, alone, atol=1e-5)


DOCUMENTS = [[2, 9, 4], [7, 3], [11, 5, 6, 8], [20], [21, 22]]


def packed(folder):
    data = rm.open(write_megatron(folder / "documents", DOCUMENTS, "uint16"))
    return data.pack(7, method="best_fit").batches(2)


def test_packed_prompts_are_attended_to_but_not_learnt(tmp_path):
    def answers(batch):
        return {
            "labels": [[-100, -100, *row[2:]][: len(row)] for row in batch["input_ids"].tolist()]
        }

    data = write_data(tmp_path).map(answers, cache=tmp_path / "labels")
    rows = data.pack(32, ["input_ids", "labels"], "best_fit", pad={"labels": -100})
    mixed = rm.mix([rows[:5], rows[5:]]).batches(len(rows), shuffle=True, output="torch")
    model = sharp_model()
    with torch.no_grad():
        losses = [
            torch.nn.functional.cross_entropy(
                model(ids[None]).logits[0, 1:-1], ids[2:], reduction="none"
            )
            for ids in (torch.tensor(row["input_ids"]) for row in data)
        ]
    trainer = language_trainer(recordmill.hf.Trainer, tmp_path, mixed, model)
    expected = torch.cat(losses).mean().item()
    assert trainer.evaluate(mixed)["eval_loss"] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("kind", [recordmill.hf.Trainer, SFTTrainer])
def test_packed_documents_do_not_attend_to_each_other(tmp_path, kind):
    loader = packed(tmp_path)
    trainer = language_trainer(kind, tmp_path, loader, sharp_model())
    expected = mean_token_loss(sharp_model(), DOCUMENTS)
    assert trainer.evaluate(loader)["eval_loss"] == pytest.approx(expected, rel=1e-4)
    trainer.args.max_steps = 1
    assert trainer.train().training_loss == pytest.approx(expected, rel=1e-4)


def test_a_model_that_mixes_packed_documents_is_refused(tmp_path):
    class Mixing(transformers.LlamaForCausalLM):
        def forward(self, input_ids, position_ids=None, use_cache=None, labels=None, **_):
            return super().forward(input_ids, labels=labels)

    bloom = transformers.BloomConfig(vocab_size=32, hidden_size=8, n_layer=1, n_head=2)
    for model in (Mixing(toy_model().config), transformers.BloomForCausalLM(bloom)):
        with pytest.raises(rm.Error, match="packed documents"):
            language_trainer(recordmill.hf.Trainer, tmp_path, packed(tmp_path), model).train()


def test_wrong_calls_say_what_to_write(tmp_path, ds):
    class Direct(transformers.Trainer):
        def get_train_dataloader(self):
            return self.train_dataset

    def plain(kind, loader, resume=None):
        args = arguments(tmp_path / "plain")
        kind(Regressor(tmp_path, "plain"), args, train_dataset=loader).train(resume)

    train(tmp_path, "a", ds.batches(**BY_ROWS))
    with pytest.raises(rm.Error, match=r"for one record.*recordmill\.hf\.Trainer"):
        plain(transformers.Trainer, ds.batches(8))
    with pytest.raises(rm.Error, match=r"differ in steps.*recordmill\.hf\.Trainer"):
        plain(Direct, ds.batches(**BY_TOKENS))
    with pytest.raises(AttributeError, match=r"recordmill\.hf\.Trainer"):
        plain(Direct, ds.batches(8), str(tmp_path / "a/checkpoint-2"))
    with pytest.raises(rm.Error, match="2 shares, but the trainer has 1"):
        plain(recordmill.hf.Trainer, ds.batches(8, rank=0, world_size=2))
    with pytest.raises(rm.Error, match="takes none of the columns id, label"):
        language_trainer(SFTTrainer, tmp_path, ds.select(["id", "label"]).batches(8)).train()
    with pytest.raises(TypeError, match="must come first"):
        type("Wrong", (trl.SFTTrainer, recordmill.hf.TrainerMixin), {})


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    """The folder of `on_ranks`, run on two ranks and then on three."""
    folder = tmp_path_factory.mktemp("ranks")
    write_data(folder)
    for ranks in (2, 3):
        job = torchrun(ranks, __file__, folder, ranks)
        assert job.returncode == 0, job.stderr
    return folder


@pytest.mark.parametrize("name", ["rows", "tokens"])
def test_a_run_goes_on_on_another_number_of_ranks(jobs, name):
    two, three = steps_of(jobs, f"{name}2"), steps_of(jobs, f"{name}3")
    assert (len(two), len(three)) == (2, 3)
    assert ids_in(two) == sorted(list(range(RECORDS)) * 3)
    assert ids_in([steps[:2] for steps in two] + three) == ids_in(two)
    alone = rm.open(jobs / "ids-*").batches(**(BY_ROWS if name == "rows" else BY_TOKENS))
    train(jobs, f"{name}1", alone, jobs / f"{name}2/checkpoint-1", gradient_accumulation_steps=2)
    assert ids_in([steps[:2] for steps in two] + steps_of(jobs, f"{name}1")) == ids_in(two)


@pytest.mark.parametrize("ranks", [2, 3])
def test_evaluation_on_several_ranks_counts_each_record_once(jobs, ranks):
    found = json.loads((jobs / f"found{ranks}.json").read_text())
    loss = pytest.approx(np.square(np.arange(RECORDS) / 10).mean())
    assert found["predictions"] == [[loss, list(range(RECORDS))]] * 3
    assert found["by_tokens"] == [loss, list(range(RECORDS))]
    assert found["weight_after_one_record"] == pytest.approx(0.01 * 2 * 3 * 0.3 / ranks)


def test_a_second_split_among_ranks_is_refused(jobs):
    refusals = json.loads((jobs / "found2.json").read_text())["refusals"]
    assert ["again" in text and "recordmill.hf.Trainer" in text for text in refusals] == [True] * 2


def on_ranks(folder, ranks):
    ds = rm.open(folder / "ids-*")
    # These are made before any group exists.
    loaders = {"rows": ds.batches(**BY_ROWS), "tokens": ds.batches(**BY_TOKENS)}
    for name, loader in loaders.items():
        resume = folder / f"{name}2/checkpoint-1" if ranks == 3 else None
        train(folder, f"{name}{ranks}", loader, resume, gradient_accumulation_steps=2)

    def trainer(kind=recordmill.hf.Trainer, settings=None, **given):
        return kind(Regressor(folder, "other"), arguments(folder, **settings or {}), **given)

    def refusal(call):
        with pytest.raises(rm.Error) as caught:
            call()
        return str(caught.value)

    found = {"predictions": []}
    for loader in (ds.batches(8), ds.batches(8, last="pad"), ds.batches(1)):
        output = trainer().predict(loader)
        found["predictions"].append([output.metrics["test_loss"], output.predictions.tolist()])
    metrics = trainer(
        compute_metrics=lambda result: {"ids": sorted(result.predictions.tolist())}
    ).evaluate(ds.batches(**BY_TOKENS))
    found["by_tokens"] = [metrics["eval_loss"], metrics["eval_ids"]]

    one_step = {"max_steps": 1, "optim": "sgd", "learning_rate": 0.01, "max_grad_norm": 0}
    lone = trainer(settings=one_step, train_dataset=ds[3:4].batches(1))
    lone.train()
    found["weight_after_one_record"] = lone.model.weight.item()

    wrapped = torch.utils.data.DataLoader(ds.batches(8), batch_size=None)
    found["refusals"] = [
        refusal(trainer(transformers.Trainer, train_dataset=ds.batches(8)).train),
        refusal(lambda: list(Accelerator(cpu=True).prepare(wrapped))),
    ]
    if torch.distributed.get_rank() == 0:
        (folder / f"found{ranks}.json").write_text(json.dumps(found))


if __name__ == "__main__":
    on_ranks(Path(sys.argv[1]), int(sys.argv[2]))
