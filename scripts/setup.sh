#!/usr/bin/env bash
# Usage: setup.sh VENV [test]
# Installs what building needs on Debian 12 or, with "test", what the tests and linters add.
set -euo pipefail
cd "$(dirname "$0")/.."
venv=$1

if [[ ${2:-} == test ]]; then
  scripts/system-packages.sh clang-format-22 clang-tidy-22
  scripts/python-env.sh "$venv" requirements/test.txt
  exit
fi

scripts/system-packages.sh ca-certificates g++ ccache python3-dev python3-venv libisal-dev \
  libhighwayhash-dev libssl-dev \
  zlib1g-dev libfmt-dev libcli11-dev nlohmann-json3-dev libjpeg62-turbo-dev libpng-dev \
  libwebp-dev libgif-dev libstb-dev \
  libsimdjson-dev libzstd-dev libxxhash-dev libyaml-dev libgtest-dev libgmock-dev libbenchmark-dev
scripts/python-env.sh "$venv" requirements/build.txt
scripts/python-env.sh "$venv" requirements/wheel.txt
# The package points at python/, where `make build` puts the extension.
if [[ ! $venv/bin/recordmill -nt pyproject.toml ]]; then
  "$venv/bin/python" -m pip install -q --no-build-isolation --no-deps \
    --config-settings wheel.cmake=false -e .
fi
