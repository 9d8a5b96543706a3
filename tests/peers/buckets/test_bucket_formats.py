import pytest

from format_samples import SAMPLES, check_reading, write_sample


@pytest.fixture(scope="module")
def uploaded(module_bucket, tmp_path_factory):
    """All are uploaded at once, since a reader waits out the second in which an object came."""
    folder = tmp_path_factory.mktemp("formats")
    samples = {name: write_sample(name, folder / name) for name in SAMPLES}
    return module_bucket.upload(folder), samples


@pytest.mark.parametrize("name", SAMPLES)
def test_each_format_from_a_bucket_and_through_the_cache(uploaded, proxy, tmp_path, name):
    url, samples = uploaded
    ending, options, table = samples[name]
    check_reading(f"{url}/{name}{ending}", options, table, proxy.log, tmp_path / "cache")
