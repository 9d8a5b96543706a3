"""The mixin that users name."""

from typing import Any

import transformers

from recordmill._errors import ArgumentTypeError
from recordmill.hf._evaluation import EvaluationMixin
from recordmill.hf._training import TrainingMixin


class TrainerMixin(TrainingMixin, EvaluationMixin):
    """Lets a subclass of transformers.Trainer take loaders: `class Mine(TrainerMixin, SFTTrainer)`.

    Data sets of other kinds are handled as that subclass handles them.
    """

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if transformers.Trainer in cls.__mro__[: cls.__mro__.index(TrainerMixin)]:
            raise ArgumentTypeError(
                f"TrainerMixin must come first: class {cls.__name__}(TrainerMixin, ...)"
            )
