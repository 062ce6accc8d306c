#!/bin/bash
# Builds the fuzz target as ClusterFuzzLite and OSS-Fuzz expect. They run it where there is no
# compiler and no kernel tree, so $OUT also gets the hosted JIT and the libraries.
# JITCHECK_KERNEL names the tree, as --kernel does. The default is $SRC/linux.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$(readlink -f "$0")")/../scripts/setup.sh"

# shellcheck disable=SC2119
install_packages
locate_toolchain
build=$WORK/jitcheck
# $CXXFLAGS has clang's sanitizer flags. Debian's libraries need libstdc++, and only the JIT's
# coverage should guide the fuzzer.
flags="${CXXFLAGS:-} -stdlib=libstdc++ -fno-sanitize=fuzzer-no-link"
flags+=" --gcc-install-dir=$(dirname "$("$gcc" -print-libgcc-file-name)")"
"$cmake" -S "$root" -B "$build" --preset release -DJITCHECK_LLVM="$llvm_version" \
  -DCMAKE_C_COMPILER="clang-$llvm_version" -DCMAKE_CXX_COMPILER="clang++-$llvm_version" \
  -DCMAKE_CXX_FLAGS="$flags" -DJITCHECK_FUZZING_ENGINE="${LIB_FUZZING_ENGINE:--fsanitize=fuzzer}" \
  -DCMAKE_EXE_LINKER_FLAGS=-Wl,--disable-new-dtags -DCMAKE_BUILD_RPATH="\$ORIGIN/lib"
"$cmake" --build "$build" --target jitcheck-fuzzer

mkdir -p "$OUT/lib"
cp "$build/jitcheck-fuzzer" "$OUT"
cp -rT "$root/corpus" "$OUT/jitcheck-data"
ldd "$build/jitcheck-fuzzer" | awk '$2 == "=>" && $1 !~ /^lib(c|m|dl|rt|pthread|resolv)\.so/ { print $3 }' |
  xargs -d '\n' cp --dereference --target-directory "$OUT/lib"
"$OUT/jitcheck-fuzzer" --kernel="${JITCHECK_KERNEL:-$SRC/linux}" --pack="$OUT"
printf '[libfuzzer]\ndetect_leaks = 0\nentropic = 0\n' >"$OUT/jitcheck-fuzzer.options"
