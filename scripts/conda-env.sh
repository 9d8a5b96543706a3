#!/usr/bin/env bash
# Usage: conda-env.sh FOLDER PACKAGE...
# Installs packages from conda-forge into a folder, once. The client comes from PyPI, so neither
# conda nor micromamba is needed.
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")

folder=$1
shift
digest=$(sha256sum <<<"$*")
stamp=$folder/.installed-${digest:0:16}
[[ -e $stamp ]] && exit 0

client=$root/build/conda-client
"$root/scripts/python-env.sh" "$client" "$root/requirements/conda.txt"
echo "Installing $* into $folder" >&2
"$client/bin/python" "$root/scripts/conda_install.py" "$folder" "$@"
touch "$stamp"
