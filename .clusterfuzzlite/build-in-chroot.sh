#!/bin/bash
# Runs build.sh in the Debian root filesystem at $DEBIAN_ROOT. The Dockerfile installs this script
# as $SRC/build.sh. The bind mounts need a privileged container, which ClusterFuzzLite provides.
set -euo pipefail
: "${DEBIAN_ROOT:?must be the path of a Debian root filesystem}"

for directory in /dev /proc "$SRC" "$WORK" "$OUT"; do
  mkdir -p "$DEBIAN_ROOT$directory"
  mount --rbind "$directory" "$DEBIAN_ROOT$directory"
done
# build.sh downloads any package that the image lacks.
cp --remove-destination /etc/resolv.conf "$DEBIAN_ROOT/etc/"

# These variables name the base image's clang, which does not exist in the chroot.
unset CC CXX CCC
exec chroot "$DEBIAN_ROOT" "$SRC/jitcheck/.clusterfuzzlite/build.sh"
