"""Token files from datatrove's two writers."""

import numpy as np
import pytest
from datatrove.pipeline.tokens.megatron_tokenizer import MegatronTokenizedFile
from datatrove.pipeline.tokens.tokenizer import TokenizedFile

import recordmill as rm
from token_files import documents_of


def documents(width):
    random = np.random.default_rng(width)
    top = 50257 if width == 2 else 128256
    return [random.integers(0, top, length).tolist() for length in random.integers(1, 3000, 500)]


@pytest.mark.parametrize("width", [2, 4])
def test_megatron_pairs(tmp_path, width):
    writer = MegatronTokenizedFile(str(tmp_path), "corpus", token_size=width)
    for document in documents(width):
        writer.write(document)
    writer.close()
    for source in (tmp_path, tmp_path / "corpus"):
        assert documents_of(rm.open(source)) == documents(width)


@pytest.mark.filterwarnings("error::recordmill.DataWarning")
@pytest.mark.parametrize("metadata", [False, True])
@pytest.mark.parametrize("width", [2, 4])
def test_ds_files(tmp_path, width, metadata):
    writer = TokenizedFile(
        str(tmp_path),
        "corpus.ds",
        save_loss_metadata=True,
        tokenizer_name_or_path="toy",
        save_final_metadata=metadata,
        token_size=width,
    )
    for document in documents(width):
        writer.write(document, np.ones(len(document)))
    writer.close()
    assert documents_of(rm.open(tmp_path)) == documents(width)
