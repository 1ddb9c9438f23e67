# shellcheck shell=bash
# Builds what a benchmark needs, and runs it on a test network.

# shellcheck source=contrib/lib/build.sh
source "$(dirname "${BASH_SOURCE[0]}")/build.sh"

compare_with_peers() { # [OPTION...]
  need_conda "the comparison with the peers"
  build bench_programs >&2
  update_environment "$root/.env/bench" "$root/contrib/bench/environment.yml"
  PYTHONPATH=$root/contrib testnet run -- "$root/.env/bench/bin/python" -B -m bench "$@"
}

run_bench_script() { # NAME [OPTION...]
  local script=$root/contrib/lib/bench_$1.sh hosts=2
  [[ -f $script ]] || die "no benchmark named '$1'"
  if [[ $1 == pause ]]; then
    build ucxft_softnic pause_probe
  else
    build ucxft ucxft_cli ucxft_softnic test/probes/all
  fi
  [[ $1 != startup ]] || hosts=4
  testnet run --hosts "$hosts" -- "$script" "${@:2}"
}

bench() { # [NAME] [OPTION...]
  need_test_network
  case ${1--} in
    -*) compare_with_peers "$@" ;;
    *) run_bench_script "$@" ;;
  esac
}
