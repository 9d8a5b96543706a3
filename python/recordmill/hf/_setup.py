"""What training and evaluation share: taking loaders as arguments, and learning about the model."""

import functools
import inspect
from typing import TYPE_CHECKING, Any

from recordmill._errors import ArgumentError
from recordmill._loader import Loader
from recordmill.hf._inputs import ModelInputs
from recordmill.hf._packing import check_packing

if TYPE_CHECKING:
    from transformers import Trainer as Base
else:
    Base = object


def _replaced(value: Any, replace: Any) -> Any:
    """A data set argument may be a dict of data sets."""
    if type(value) is dict:
        items = {name: replace(item) for name, item in value.items()}
        return value if all(items[name] is value[name] for name in value) else items
    return replace(value)


class SetupMixin(Base):  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._loaders_by_stand_in: dict[int, Loader] = {}
        given = [*args, *kwargs.values()]
        if hasattr(super(), "_prepare_dataset"):
            # TRL's trainers take nothing but a Hugging Face data set, and look at its first row.
            args = tuple(_replaced(value, self._stand_in) for value in args)
            kwargs = {name: _replaced(value, self._stand_in) for name, value in kwargs.items()}
        super().__init__(*args, **kwargs)
        self.train_dataset: Any = _replaced(self.train_dataset, self._loader_behind)
        self.eval_dataset: Any = _replaced(self.eval_dataset, self._loader_behind)
        self._loaders_by_stand_in.clear()
        collator = self.data_collator
        stock = getattr(collator, "__module__", "").split(".")[0] in ("transformers", "trl")
        self._default_collator = (
            collator if stock and not any(collator is v for v in given) else None
        )

    def _stand_in(self, value: Any) -> Any:
        if not isinstance(value, Loader):
            return value
        import datasets

        stand_in = datasets.Dataset.from_dict({"input_ids": [[0]], "labels": [[0]]})
        self._loaders_by_stand_in[id(stand_in)] = value
        return stand_in

    def _loader_behind(self, value: Any) -> Any:
        return self._loaders_by_stand_in.get(id(value), value)

    def _prepare_dataset(self, dataset: Any, *args: Any, **kwargs: Any) -> Any:
        """TRL tokenises, truncates and packs here. A loader's batches are ready as they are."""
        if isinstance(self._loader_behind(dataset), Loader):
            return dataset
        return super()._prepare_dataset(dataset, *args, **kwargs)

    def _check_loader(self, loader: Loader) -> None:
        for name, value in [
            ("packing", getattr(self.args, "packing", False)),
            ("formatting_func", getattr(self, "_formatting_func", None)),
            ("auto_find_batch_size", self.args.auto_find_batch_size),
            ("sequence parallelism", self.get_sp_size() > 1),
        ]:
            if value:
                raise ArgumentError(f"{name} cannot change the batches of a loader; leave it out")
        shares = self.args.world_size // self.get_tp_size() // self.get_cp_size()
        if loader.world_size != shares:
            raise ArgumentError(
                f"the loader splits its records into {loader.world_size} shares, but the trainer "
                f"has {shares} data-parallel ranks. Leave out the loader's rank and world_size or, "
                "under tensor or context parallelism, give it the data-parallel ones"
            )

    def _model_inputs(self) -> ModelInputs:
        model = self.accelerator.unwrap_model(self.model, keep_torch_compile=False)
        model = model.get_base_model() if hasattr(model, "get_base_model") else model
        config = getattr(model, "config", None)
        generates = hasattr(model, "can_generate") and model.can_generate()
        # A wrapper around `forward`, such as TRL's, hides the arguments that the class declares.
        accepted = frozenset(
            [
                *inspect.signature(model.forward).parameters,
                *inspect.signature(type(model).forward).parameters,
                *self.label_names,
                *("label", "labels"),
            ]
        )
        flash = "flash" in (getattr(config, "_attn_implementation", None) or "")
        tokenizer = getattr(self.processing_class, "tokenizer", self.processing_class)
        pad_tokens = (getattr(owner, "pad_token_id", None) for owner in (tokenizer, config))
        return ModelInputs(
            accepted=accepted,
            keep_other_columns=not self.args.remove_unused_columns,
            collator=None if self.data_collator is self._default_collator else self.data_collator,
            predicts_next_token=generates and not getattr(config, "is_encoder_decoder", False),
            pad_token=next((token for token in pad_tokens if token is not None and token >= 0), 0),
            flash=flash,
            check_packing=functools.cache(
                lambda: check_packing(self.model_wrapped, accepted, self.args.device, flash)
            ),
        )
