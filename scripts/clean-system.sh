#!/usr/bin/env bash
# Usage: clean-system.sh FOLDER TARGET...
# Makes a minimal Debian 12 in FOLDER, adds only make and git, and runs the targets there, on a clone
# of the last commit. Needs root. Paths in $SHARE, such as a folder of wheels, are mounted read-only
# under /shared, and pip's variables are passed on.
set -euo pipefail
root=$(realpath -m "$1")
shift
cd "$(dirname "$0")/.."

scripts/system-packages.sh debootstrap
rm -rf --one-file-system "$root"
mkdir -p "$root"
debootstrap --variant=minbase --include=make,git bookworm "$root" >"$root.log"
# An installed Debian has the security suite, and Clang 22 comes from there.
sed -n 's|^\(deb .*/debian\) bookworm |\1-security bookworm-security |p' \
  "$root/etc/apt/sources.list" >"$root/etc/apt/sources.list.d/security.list"
cp /etc/hosts "$root/etc/"
# A network that inspects TLS has a certificate authority of its own, which pip there must trust too.
mkdir -p "$root/usr/local/share"
[[ ! -d /usr/local/share/ca-certificates ]] ||
  cp -r /usr/local/share/ca-certificates "$root/usr/local/share"
git clone -q . "$root/src/recordmill"

enter() {
  local root=$1 path
  shift
  share() { mkdir -p "$root$2" && mount --bind -o ro "$1" "$root$2"; }
  mount -t proc proc "$root/proc"
  mount --rbind /dev "$root/dev"
  [[ ! -d ../shared/data ]] || share ../shared/data /src/shared/data
  for path in ${SHARE:-}; do share "$path" "/shared$path"; done
  mapfile -t pip < <(env | grep '^PIP_')
  chroot "$root" env -i HOME=/root PATH=/usr/sbin:/usr/bin:/sbin:/bin "${pip[@]}" \
    make -C /src/recordmill "$@"
}
export -f enter
# The mounts end with this namespace.
for target in "$@"; do unshare --mount bash -euc 'enter "$@"' - "$root" "$target"; done
