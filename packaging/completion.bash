# Bash completion for jitcheck. It asks the program for its commands and options.

_jitcheck() {
  local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
  local program=${COMP_WORDS[0]/#\~/$HOME} command=("${COMP_WORDS[1]}") words=''
  [[ ${command[0]} != baseline ]] || command+=(add)
  if ((COMP_CWORD == 1)); then
    words="--help --version $("$program" --help | sed -n '/^Subcommands:/,/^$/s/^  \([a-z][a-z]*\).*/\1/p')"
  elif [[ $previous == baseline ]] && ((COMP_CWORD == 2)); then
    words=add
  elif [[ $previous == --as && ${command[0]} == probe ]]; then
    words='bpftrace kprobe'
  elif [[ $previous == --as ]]; then
    words='test_bpf selftest c conformance'
  elif [[ $previous == --plant ]]; then
    # An unknown name is answered with the list.
    words=$("$program" info --plant '?' 2>&1 | sed -n 's/^  //p')
  elif [[ $current == -* ]]; then
    words=$("$program" "${command[@]}" --help 2>/dev/null | grep '^  -' | cut -c 1-30 | grep -oE -- '--[a-z0-9-]+')
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _jitcheck jitcheck
