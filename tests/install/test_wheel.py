"""What the wheels in dist/ hold, and the systems that they run on."""

import re
import sys
import zipfile
from pathlib import Path

import pytest
from installing import MAIN_JOB, MANYLINUX, ROOT, run

PLATFORM = "manylinux_2_28_x86_64"
# What the manylinux policy lets a wheel expect of any Linux.
EVERYWHERE = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|z))\.so")

LICENCE_OF_LIBRARY = {
    "libfmt": "fmt",
    "libgif": "giflib",
    "libisal": "isa-l",
    "libjpeg": "libjpeg-turbo",
    "libpng16": "libpng",
    "librecordmill_arrow": "arrow",
    "librecordmill_parquet": "arrow",
    "libsharpyuv": "libwebp",
    "libsimdjson": "simdjson",
    "libwebp": "libwebp",
    "libwebpdemux": "libwebp",
    "libyaml": "libyaml",
    "libzstd": "zstd",
}
COMPILED_IN = ["cli11", "highwayhash", "libstdc++", "nanobind", "nlohmann-json", "openssl"]
COMPILED_IN += ["robin-map", "stb", "xxhash"]


@pytest.fixture(params=["cp311-cp311", "cp312-abi3"])
def wheel(request):
    (path,) = (ROOT / "dist").glob(f"recordmill-*-{request.param}-{PLATFORM}.whl")
    return path


def test_it_runs_the_main_job(venv, tmp_path):
    venv.check_main_job(tmp_path / "empty")


def test_auditwheel_confirms_the_tag(wheel, tmp_path):
    report = run(MANYLINUX / "python3.12" / "bin" / "auditwheel", "show", wheel, cwd=tmp_path)
    assert f'consistent with the following platform tag: "{PLATFORM}"' in " ".join(report.split())


def test_it_runs_on_the_oldest_libraries_that_the_tag_allows(same_arrow, tmp_path):
    """auditwheel cannot see a symbol that is simply missing there, but the dynamic linker can."""
    target = MANYLINUX / "toolchain" / "x86_64-conda-linux-gnu"
    glibc = target / "sysroot" / "lib64"
    # The last two folders stand in for the system's libgcc_s and zlib, which need a newer glibc.
    folders = f"{glibc}:{target / 'lib'}:{MANYLINUX / 'toolchain' / 'lib'}"
    # Preloading puts it ahead of the recent ones in those folders and in Python's own.
    old_runtime = MANYLINUX / "old-runtime" / "lib" / "libstdc++.so.6"
    program = f"""{MAIN_JOB}
import os
print(os.confstr("CS_GNU_LIBC_VERSION"))
print(*{{line.split("/")[-1] for line in open("/proc/self/maps") if "libstdc++" in line}}, end="")
"""
    loader = [glibc / "ld-linux-x86-64.so.2", "--library-path", folders]
    command = [*loader, same_arrow.python, "-c", program, same_arrow.folder]
    output = run(*command, cwd=tmp_path, LD_PRELOAD=old_runtime, LD_BIND_NOW=1)
    assert output.splitlines() == ["done", "glibc 2.28", "libstdc++.so.6.0.24"]


def test_it_needs_no_system_package(venv, tmp_path):
    (extension,) = venv.packages.glob("recordmill/_core*.so")
    libraries = dict(re.findall(r"(\S+) => (\S+)", run("ldd", extension, cwd=tmp_path)))
    ours = str(venv.packages / "recordmill")
    outside = [name for name, path in libraries.items() if not path.startswith(ours)]
    assert any(name.startswith("libisal") for name in libraries)
    assert [name for name in outside if not EVERYWHERE.match(name)] == []


def test_it_inflates_with_isal(oldest, tmp_path):
    """If ISA-L fails its self-test, the library silently takes zlib, at half the speed."""
    counter = tmp_path / "counter.so"
    source = Path(__file__).parent / "count_inflated.cc"
    run("c++", "-shared", "-fPIC", "-o", counter, source, cwd=tmp_path)
    program = """
import recordmill as rm
with rm.Writer("a.tfrecord.gz") as writer:
    writer.write({"text": "x" * 100_000})
assert len(rm.open("a.tfrecord.gz")[0]["text"]) == 100_000
"""

    def inflated_by_zlib(folder, **variables):
        folder.mkdir()
        return int(run(oldest.python, "-c", program, cwd=folder, LD_PRELOAD=counter, **variables))

    assert inflated_by_zlib(tmp_path / "portable", RECORDMILL_PORTABLE=1) > 100_000
    assert inflated_by_zlib(tmp_path / "usual") < 1000


def test_it_ships_the_licence_of_all_that_it_bundles(wheel):
    with zipfile.ZipFile(wheel) as archive:
        files = [Path(info.filename) for info in archive.infolist() if not info.is_dir()]
        texts = {
            str(file).partition("/licenses/")[2]: archive.read(str(file)).decode(errors="replace")
            for file in files
            if "licenses" in file.parts
        }
    libraries = {re.match(r"\w+", file.name)[0] for file in files if ".so" in file.suffixes}
    assert libraries - {"_core"} == set(LICENCE_OF_LIBRARY)

    assert "Apache License" in texts["LICENSE"]
    for name in [*COMPILED_IN, *LICENCE_OF_LIBRARY.values()]:
        own = [text for path, text in texts.items() if path.startswith(f"bundled/{name}/")]
        assert "copyright" in "".join(own).lower(), name
    assert "Apache Arrow" in texts["bundled/arrow/NOTICE.txt"]
    for third_party in ["Thrift", "snappy", "Brotli", "jemalloc"]:
        assert third_party in texts["bundled/arrow/LICENSE.txt"]
    for third_party in ["aws-sdk-cpp", "libcurl", "libgoogle-cloud", "mimalloc"]:
        assert any(path.startswith(f"bundled/arrow/{third_party}/") for path in texts)


def test_a_type_checker_sees_its_types(same_arrow, tmp_path):
    assert (same_arrow.packages / "recordmill" / "_core.pyi").exists()
    program = "import recordmill as rm\nreveal_type(rm.open('x').batches(1))"
    mypy = [sys.executable, "-m", "mypy", "--python-executable", same_arrow.python]
    assert ".Loader" in run(*mypy, "-c", program, cwd=tmp_path)
