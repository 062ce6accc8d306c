# shellcheck shell=bash
# Installs packages and builds. The other scripts source it. It talks on stderr only.

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
build=$root/build

# LLVM compiles the kernel's C. JITCHECK_LLVM may name another version, from 19 on.
llvm_version=${JITCHECK_LLVM:-22}

product_packages=(
  ninja-build "clang-$llvm_version" "lld-$llvm_version" "llvm-$llvm_version"
  "llvm-$llvm_version-dev" "libclang-rt-$llvm_version-dev"
  make flex bison bc perl patch git gzip xz-utils pahole
  libunicorn-dev libz3-dev libbpf-dev libelf-dev libdw-dev libseccomp-dev libpcap-dev
  libcli11-dev nlohmann-json3-dev
)

# Newer kernels allow BTI only with a clang before 21.
# shellcheck disable=SC2034  # The scripts that source this one use it.
guest_packages=(qemu-system-arm clang-19 lld-19 llvm-19)

# Where GCC and CMake are installed from conda-forge, if the system's are too old.
toolchain_directory=${XDG_DATA_HOME:-${HOME:-}/.local/share}/jitcheck/toolchain

# The tests run on two long-term kernels, and on the newest.
# shellcheck disable=SC2034  # The scripts that source this one use it.
test_trees=(6.1 6.12 7.3)

# Its argument must need no escaping in JSON.
fail_setup() {
  echo "jitcheck: $1" >&2
  if [[ -n ${wants_json:-} ]]; then printf '{"error": "%s"}\n' "$1"; fi
  exit "${failure_status:-2}"
}

missing_packages() {
  local installed package
  installed=$(dpkg-query --show --showformat='${db:Status-Status} ${Package};' "$@" 2>/dev/null) || true
  for package; do
    [[ ";$installed" == *";installed $package;"* ]] || echo "$package"
  done
}

# is_at_least VERSION MINIMUM
is_at_least() { printf '%s\n' "$2" "$1" | sort --version-sort --check=quiet; }

# Each prints the path of the first candidate that is new enough, or nothing.
find_gcc() {
  local candidate
  for candidate in ${CXX:+"$CXX"} g++ g++-16 "$toolchain_directory/gcc/g++"; do
    [[ $("$candidate" --version 2>/dev/null) == *"Free Software Foundation"* ]] || continue
    ! is_at_least "$("$candidate" -dumpversion)" 16 || { command -v "$candidate"; return; }
  done
}

find_cmake() {
  local candidate version
  for candidate in cmake "$toolchain_directory/cmake/bin/cmake"; do
    version=$("$candidate" --version 2>/dev/null | sed -n 's/^cmake version //p') || continue
    ! is_at_least "$version" 4.4 || { command -v "$candidate"; return; }
  done
}

# install_from_conda_forge DIRECTORY PACKAGE...
install_from_conda_forge() {
  echo "installing ${*:2} from conda-forge into $1" >&2
  micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$@" >&2
}

install_gcc() {
  local prefix=$toolchain_directory/gcc
  install_from_conda_forge "$prefix" 'gxx_impl_linux-64=16' || return 1
  # conda-forge's own sysroot lacks Debian's libraries, and its GCC knows no multiarch directories.
  printf '#!/bin/sh\nexec %q --sysroot=/ -idirafter %s -B%s "$@"\n' \
    "$prefix/bin/x86_64-conda-linux-gnu-g++" /usr/{include,lib}/x86_64-linux-gnu >"$prefix/g++"
  chmod +x "$prefix/g++"
}

# Sets $gcc and $cmake, or names what is missing and exits.
locate_toolchain() {
  if command -v micromamba >/dev/null; then
    [[ -n $(find_gcc) ]] || install_gcc || fail_setup "cannot install GCC 16 from conda-forge"
    [[ -n $(find_cmake) ]] || install_from_conda_forge "$toolchain_directory/cmake" 'cmake>=4.4' ||
      fail_setup "cannot install CMake 4.4 from conda-forge"
  fi
  gcc=$(find_gcc) cmake=$(find_cmake)
  [[ -n $gcc && -n $cmake ]] ||
    fail_setup "jitcheck needs $([[ -n $gcc ]] || echo -n 'GCC 16')$([[ -n $gcc$cmake ]] || echo -n ' and ')$(
      [[ -n $cmake ]] || echo -n 'CMake 4.4'). Install that, or micromamba so that this script can"
}

# Without apt the packages have other names, so this names the programs and headers instead.
require_without_apt() {
  local name missing=() compiler
  compiler=$(command -v "clang-$llvm_version" || command -v clang) || missing+=("clang $llvm_version")
  for name in ninja make flex bison bc perl patch diff git gzip xz pahole; do
    command -v "$name" >/dev/null || missing+=("$name")
  done
  for name in unicorn/unicorn.h z3++.h bpf/libbpf.h gelf.h elfutils/libdwfl.h seccomp.h pcap/pcap.h \
    CLI/CLI.hpp nlohmann/json.hpp; do
    # A prefix of the user's may have it, and then CMake will say whether it does.
    [[ -n $compiler && -z ${CMAKE_PREFIX_PATH:-} ]] || break
    printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$name" |
      "$compiler" -fsyntax-only -xc++ - 2>/dev/null || missing+=("the library with $name")
  done
  ((${#missing[@]} == 0)) ||
    fail_setup "this is not Debian, so install these yourself: $(printf '%s, ' "${missing[@]}" | sed 's/, $//')"
}

# Downloads kernel source packages that this release lacks into the current directory, from whichever
# Debian suite has them. apt gets lists and a cache of its own there, so the system's stay as they
# are. On failure it prints the reason.
download_kernel_sources() {
  local mirror suite package served is_complete=yes
  # shellcheck disable=SC2016  # apt expands this.
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
  [[ -n $mirror ]] || { echo "apt knows no Debian mirror to fetch $* from"; return 1; }
  for suite in {oldold,old,}stable {old,}stable-backports testing unstable experimental; do
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
  done >suites.list
  mkdir -p lists/partial cache/archives/partial
  local options=(-qq -o "Dir::Etc::sourcelist=$PWD/suites.list" -o Dir::Etc::sourceparts=-
    -o "Dir::State::lists=$PWD/lists" -o "Dir::Cache=$PWD/cache" -o Acquire::Languages=none)
  apt-get "${options[@]}" --error-on=any update >&2 || is_complete=''
  served=$(apt-cache "${options[@]}" pkgnames linux-source- |
    sed -n 's/^linux-source-\([0-9]*\.[0-9]*\)$/\1/p' | sort --version-sort | xargs)
  for package; do
    [[ " $served " != *" ${package#linux-source-} "* ]] || continue
    if [[ -n $is_complete ]]; then
      echo "Debian does not serve $package. It serves these series: $served"
    else
      echo "cannot reach every Debian suite, and the others lack $package. They serve: ${served:-none}"
    fi
    return 1
  done
  apt-get "${options[@]}" download "$@" >&2 || { echo "cannot download $*"; return 1; }
}

# Runs in a subshell. On failure it may print the reason.
install_missing() {
  local missing package from_here=() from_other_suites=()
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600)
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  # One dead source need not keep the packages from coming from the others.
  "${apt[@]}" update >&2 || true
  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]} != 0)) || return 0
  echo "installing ${missing[*]}" >&2
  for package in "${missing[@]}"; do
    if [[ $package == linux-source-* && -z $(apt-cache madison "$package") ]]; then
      from_other_suites+=("$package")
    else
      from_here+=("$package")
    fi
  done
  if ((${#from_other_suites[@]} != 0)); then
    downloads=$(mktemp --directory) && cd "$downloads" || return 1
    trap 'rm -rf "$downloads"' EXIT
    # Under root, apt does its reading and downloading as another user.
    chmod 755 .
    ((EUID != 0)) || chown _apt .
    download_kernel_sources "${from_other_suites[@]}" || return 1
    from_here+=("$downloads"/*.deb)
  fi
  "${apt[@]}" install --yes --no-install-recommends "${from_here[@]}" >&2
}

# Installs what the product needs, and its arguments.
install_packages() {
  command -v apt-get >/dev/null || { require_without_apt; return; }
  local required=("${product_packages[@]}" "$@") reason
  [[ -n $(missing_packages "${required[@]}") ]] || return 0
  # apt-get update fails if another one is running. A directory can be locked by any user.
  reason=$({ flock 9 && install_missing "${required[@]}"; } 9</var/lib/dpkg </dev/null) ||
    fail_setup "${reason:-cannot install packages. As root, run: apt-get install $(missing_packages "${required[@]}" | xargs)}"
}

configure() {
  local options=(--preset release "-DCMAKE_CXX_COMPILER=$gcc" "-DJITCHECK_LLVM=$llvm_version"
    "-DCMAKE_C_COMPILER=$(command -v "clang-$llvm_version" || command -v clang)")
  local settings="$root $cmake ${options[*]}" log setting switches=() is_current=yes
  [[ $1 == jitcheck ]] || switches+=(JITCHECK_TESTS)
  [[ -z ${JITCHECK_WERROR:-} ]] || switches+=(CMAKE_COMPILE_WARNING_AS_ERROR)
  if [[ ! -f $build/build.ninja || $(cat "$build/configured" 2>/dev/null) != "$settings" ]]; then
    options+=(--fresh)
  else
    for setting in "${switches[@]}"; do
      grep -q "^$setting:BOOL=ON" "$build/CMakeCache.txt" || is_current=''
    done
    [[ -z $is_current ]] || return 0
  fi
  for setting in "${switches[@]}"; do options+=("-D$setting:BOOL=ON"); done
  rm -f "$build/configured"
  log=$("$cmake" -S "$root" "${options[@]}" 2>&1) || { echo "$log"; return 1; }
  echo "$settings" >"$build/configured"
}

# Builds `jitcheck` or `all`. Silent if there is nothing to do.
build_target() {
  locate_toolchain
  (
    mkdir -p "$build" && exec 9<"$build" && flock 9 && configure "$1" || exit 1
    set -o pipefail
    ninja -C "$build" -j "$(nproc)" "$1" |
      sed --unbuffered -E '/^ninja: (Entering|no work)|Re-checking globbed/d'
  ) </dev/null >&2 || fail_setup "the build failed"
}
