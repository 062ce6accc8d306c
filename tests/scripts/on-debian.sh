#!/bin/bash
# on-debian.sh SUITE DIRECTORY [LLVM]: as root, installs that Debian suite into DIRECTORY, clones this
# project there, and has scripts/run find a planted bug and prove a rule. LLVM may be "newest".
# It needs micromamba.
set -euo pipefail
project=$(dirname "$(readlink -f "$0")")/../..
suite=$1 directory=$2

# shellcheck disable=SC2016  # apt expands this.
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
[[ -e $directory/etc/debian_version ]] || debootstrap --variant=minbase "$suite" "$directory" "$mirror" >&2
rm -rf "$directory/jitcheck"
git clone --quiet "$project" "$directory/jitcheck"
# A suite may lack GCC 16 and CMake 4.4, which scripts/run then takes from conda-forge.
install "$(command -v micromamba)" "$directory/usr/bin"
install -D --mode=644 {,"$directory"}/etc/ssl/certs/ca-certificates.crt

# shellcheck disable=SC2016  # The shell in the directory expands these.
inside='
  if [ "$0" = newest ]; then
    apt-get -qq update
    export JITCHECK_LLVM=$(apt-cache pkgnames clang- | sed -n "s/^clang-\([0-9]*\)$/\1/p" | sort -n | tail -n 1)
  fi
  cd "$(mktemp --directory)"
  /jitcheck/scripts/run prove --kernel 7.3 --rule insn/add64_imm || exit 2
  /jitcheck/scripts/run fuzz --kernel 7.3 --plant jsgt-includes-equal --fail-fast --seed 1 --runs 20000'
# The mounts are in a namespace of their own, so they go away with the last process.
# shellcheck disable=SC2016
unshare --mount sh -ec 'mount -t proc proc "$0/proc"; mount --rbind /dev "$0/dev"
  exec chroot "$0" env -i HOME=/root PATH=/usr/sbin:/usr/bin \
    MAMBA_SSL_VERIFY=/etc/ssl/certs/ca-certificates.crt sh -c "$1" "$2"' "$directory" "$inside" "${3:-}"
