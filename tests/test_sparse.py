import numpy as np
import pytest

import recordmill as rm

# Indices may be unordered or repeated, and a sample may be empty.
TEXT = "1 |x 3:1 0:2\n|x\n2 |x 1:0.5 1:0.25\n"
MATRIX = [[2, 0, 0, 1], [0, 0, 0, 0], [0, 0.75, 0, 0]]


@pytest.fixture
def path(tmp_path):
    (tmp_path / "a.ctf").write_text(TEXT)
    return tmp_path / "a.ctf"


@pytest.mark.parametrize("output", ["numpy", "torch"])
def test_every_conversion_gives_the_same_matrix(path, output):
    sparse = rm.open(path).take([0, 1], output=output)["x"]
    scipy, torch = sparse.to_scipy(), sparse.to_torch()
    assert scipy.has_canonical_format and torch.is_coalesced()
    for matrix in (sparse.dense(), scipy.toarray(), torch.to_dense().numpy()):
        assert (matrix.dtype, matrix.tolist()) == (np.float32, MATRIX)
    assert sparse.indices.tolist() == [3, 0, 1, 1]
    assert (
        sparse[1].to_scipy().toarray().tolist()
        == sparse[1].to_torch().to_dense().tolist()
        == MATRIX[2:]
    )


def test_an_empty_batch_converts(path):
    sparse = rm.open(path).take([])["x"]
    assert sparse.dense().shape == sparse.to_scipy().shape == sparse.to_torch().shape == (0, 4)


def test_a_huge_dimension_costs_nothing_until_it_is_made_dense(path):
    features = {"x": rm.Feature("float64", shape=(None, 2**50), sparse=True)}
    sparse = rm.open(path, features=features).take([0, 1])["x"]
    assert sparse.to_scipy().shape == sparse.to_torch().shape == (3, 2**50)
    with pytest.raises(rm.Error, match="does not fit"):
        sparse.dense()


def test_a_declaration_widens_a_stored_dimension_and_never_narrows_it(path, tmp_path):
    with rm.Writer(tmp_path / "a.parquet") as writer:
        writer.write_batch(rm.open(path))

    def declared(dim):
        features = {"x": rm.Feature("float32", shape=(None, dim), sparse=True)}
        return rm.open(tmp_path / "a.parquet", features=features).take([0, 1])["x"].dense()

    assert declared(6).tolist() == [[*row, 0, 0] for row in MATRIX]
    with pytest.raises(rm.Error, match="dimension is 4, more than the declared 3"):
        declared(3)
