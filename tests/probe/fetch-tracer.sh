#!/bin/bash
# fetch-tracer.sh DIR: puts Debian's arm64 bpftrace and busybox, with the libraries that they load,
# in DIR/root, for a guest. It installs nothing, and needs no root.
set -euo pipefail
mkdir -p "$1"
cd "$1"
[[ ! -d root ]] || exit 0

rm -rf work
mkdir -p work/{lists/partial,archives/partial,all,root/lib}
touch work/status
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=true
  -o "Dir::State::Lists=$PWD/work/lists" -o "Dir::State::status=$PWD/work/status"
  -o "Dir::Cache=$PWD/work" -o "APT::Sandbox::User=$(id -un)")
"${apt[@]}" update || true
"${apt[@]}" install --yes --download-only --no-install-recommends bpftrace busybox-static
for package in work/archives/*.deb; do dpkg-deb --extract "$package" work/all; done

take() {
  [[ ! -e work/root/$2/$1 ]] || return 0
  cp --dereference "$(find work/all -path work/all/usr/share -prune -o -name "$1" -xtype f -print -quit)" "work/root/$2/$1"
  local library
  for library in $(llvm-readelf --needed-libs "work/root/$2/$1" | sed -n 's/^  //p'); do
    take "$library" lib
  done
}
take bpftrace .
take busybox .
mv work/root root
rm -rf work
