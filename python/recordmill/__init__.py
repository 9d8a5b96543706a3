"""Train straight from the record files you already have."""

from recordmill._after_import import after_import as _after_import
from recordmill._columns import Bytes, Ragged
from recordmill._dataset import Dataset, detect, open
from recordmill._decode import decode
from recordmill._errors import Damage, DataWarning, Error
from recordmill._feature import Feature
from recordmill._flame import scopes
from recordmill._images import ImageRecipe
from recordmill._loader import Loader
from recordmill._mixture import Mixture, mix
from recordmill._packing import cu_seqlens
from recordmill._places import Chunk, Location
from recordmill._pytrees import register_pytrees as _register_pytrees
from recordmill._sparse import Sparse
from recordmill._stream import Stream, stream
from recordmill._writer import Writer

__version__ = "0.1.0"

_after_import("jax.tree_util", _register_pytrees)
# A DataLoader would otherwise take a loader for a data set with rows by number.
_after_import("torch.utils.data", lambda data: data.IterableDataset.register(Loader))

__all__ = [
    "Bytes",
    "Chunk",
    "Damage",
    "DataWarning",
    "Dataset",
    "Error",
    "Feature",
    "ImageRecipe",
    "Loader",
    "Location",
    "Mixture",
    "Ragged",
    "Sparse",
    "Stream",
    "Writer",
    "cu_seqlens",
    "decode",
    "detect",
    "mix",
    "open",
    "scopes",
    "stream",
]
