"""Hugging Face Transformers, with loaders as data sets. See docs/guides/trainers.md."""

import transformers

if not hasattr(transformers.Trainer, "get_resumed_dataloader"):
    raise ImportError(
        f"recordmill.hf is written for the training loop of transformers 5.27, which "
        f"{transformers.__version__} lacks; run `pip install 'transformers>=5.27,<6'`"
    )

from recordmill.hf._mixin import TrainerMixin


class Trainer(TrainerMixin, transformers.Trainer):  # type: ignore[misc]
    """transformers.Trainer, which also takes a loader as `train_dataset` or `eval_dataset`."""


__all__ = ["Trainer", "TrainerMixin"]
