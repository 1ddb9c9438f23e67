# shellcheck shell=bash
# Builds what a benchmark needs, and runs it on a test network.

# shellcheck source=contrib/lib/build.sh
source "$(dirname "${BASH_SOURCE[0]}")/build.sh"

bench_python=(env "PYTHONPATH=$root/contrib" "$root/.env/bench/bin/python" -B -m)

prepare_comparison() { # TARGET...
  need_conda "the comparison with the peers"
  build "$@" >&2
  update_environment "$root/.env/bench" "$root/contrib/bench/environment.yml"
}

compare_with_peers() { # [OPTION...]
  prepare_comparison bench_programs
  testnet run -- "${bench_python[@]}" bench "$@"
}

plot_cable_pull() {
  local stack lines
  (($# == 0)) || die "bench cable takes no arguments"
  prepare_comparison ucxft_cli timeline_probe
  lines=$(for stack in ucxft stock; do
    testnet run -- "$root/contrib/lib/bench_cable.sh" $stack || exit
  done)
  "${bench_python[@]}" bench.cable "$root/docs/cable-pull.svg" <<<"$lines"
}

run_bench_script() { # NAME [OPTION...]
  local script=$root/contrib/lib/bench_$1.sh hosts=2
  [[ -f $script ]] || die "no benchmark named '$1'"
  if [[ $1 == pause ]]; then
    build ucxft_cli ucxft_softnic pause_probe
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
    cable) plot_cable_pull "${@:2}" ;;
    *) run_bench_script "$@" ;;
  esac
}
