# shellcheck shell=bash
# What the tests of 'ucxft run' share. Source it inside 'testnet run'.

# shellcheck source=contrib/lib/job.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../contrib/lib/job.sh"

install_at() { # PREFIX
  mkdir -p "$1/bin" "$1/lib"
  cp "$UCXFT_BUILD/bin/ucxft" "$1/bin"
  cp -P "$UCXFT_BUILD"/lib/libucxft{.so*,_preload.so} "$1/lib"
}

# MPICH's launcher dies of SIGPIPE if it passes the end of its input to a rank that has ended.
endless_input=$job_dir/input
mkfifo "$endless_input"

failures=0
expect() { # WHAT STATUS_PATTERN OUTPUT_PATTERN COMMAND...
  local output status=0
  # Open MPI warns when it loses a harmless race with its own child.
  output=$("${@:4}" 2>&1 <>"$endless_input" | tr -d '\0' | sed '/Warning: setpgid/d') || status=$?
  # shellcheck disable=SC2053 # They are patterns. 124 is a hang.
  if [[ $status != 124 && $status == $2 && $output == $3 ]]; then
    echo "ok: $1"
  else
    printf 'FAILED: %s\n  wanted status %s and: %s\n  got status %s and: %s\n' "${@:1:3}" \
      "$status" "$output"
    failures=$((failures + 1))
  fi
}

# Prints only our lines of COMMAND's stderr. Its stdout is in the job's log, and must have none.
said() { # COMMAND...
  local status=0
  "$@" >"$job_log" 2>"$job_dir/stderr" || status=$?
  grep -a '^ucxft: ' "$job_dir/stderr"
  log_lines '^ucxft: |unused env'
  return "$status"
}

launch() { testnet launch --yield timeout 30 "$ucxft" run "$@"; }

install_at "$job_dir/prefix"
# shellcheck disable=SC2034 # The tests use them.
ucxft=$job_dir/prefix/bin/ucxft library=$job_dir/prefix/lib/libucxft_preload.so failed='[1-9]*'
unset LD_PRELOAD "${!OMPI_MCA_@}" "${!UCX_@}"
