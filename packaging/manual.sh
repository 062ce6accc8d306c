#!/bin/bash
# manual.sh PROGRAM OUTPUT: makes the man page from the program's own help, so the two agree.
set -euo pipefail
program=$1

# As it stands, but for what roff would act on.
verbatim() {
  echo .nf
  sed -e 's/\\/\\e/g; s/-/\\-/g; s/^[.'\'']/\\\&&/'
  echo .fi
}

section() { sed -n "/^$1:/,/^\$/p" | sed '1d; /^$/d'; }

{
  cat <<END
.TH JITCHECK 1 "" "$("$program" --version)"
.SH NAME
jitcheck \\- check the arm64 BPF JIT of a Linux source tree
.SH SYNOPSIS
.B jitcheck
.RI [ COMMAND ]
.RI [ OPTION ]...
.SH DESCRIPTION
jitcheck compiles a tree's own JIT for the host, runs the code that it emits in an emulator, and
compares that with a reference interpreter.
With Z3 it proves, from the same C, that each instruction is encoded right.
It only reads the tree.
With no command it runs
.BR check .
.SH COMMANDS
END
  for command in $("$program" --help | section Subcommands | awk '/^  [a-z]/ { print $1 }'); do
    words=("$command")
    [[ $command != baseline ]] || words+=(add)
    echo ".SS ${words[*]}"
    "$program" "${words[@]}" --help | sed '/^Exit status:/,$d' | verbatim
  done
  echo '.SH EXIT STATUS'
  "$program" --help | section 'Exit status' | verbatim
  cat <<END
.SH ENVIRONMENT
.TP
.B JITCHECK_CACHE
Where builds are kept. The default is jitcheck under XDG_CACHE_HOME or ~/.cache.
.SH SEE ALSO
The manual in share/doc/jitcheck, under the prefix of the installation.
END
} | gzip -9n >"$2"
