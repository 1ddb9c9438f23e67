#!/usr/bin/env bash
# 'ucxft run srun', on a Slurm cluster that lives and ends with the test network.
# shellcheck disable=SC2016 # The variables in single quotes are for the program to expand.
set -euo pipefail

# shellcheck source=test/mpi/run_support.sh
source "$(dirname "$0")/run_support.sh"

PATH=$PATH:/usr/sbin
if ! hash slurmctld slurmd srun munged mungekey 2>/dev/null; then
  echo "skipped: Slurm is not installed (Debian's slurmctld, slurmd, slurm-client and munge)"
  exit 77
elif [[ $(</proc/self/setgroups) == deny ]]; then
  echo "skipped: slurmd sets a job's groups, which takes the real root"
  exit 77
fi

start_slurm() {
  local home=$job_dir/slurm host
  mkdir -p "$home"/{state,h0,h1}
  chmod 755 "$job_dir"
  export SLURM_CONF=$home/slurm.conf
  cat >"$SLURM_CONF" <<END
ClusterName=testnet
SlurmctldHost=h0
SlurmUser=root
AuthInfo=socket=$home/munge.socket
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/%n
TmpFS=$home/%n
SlurmctldPidFile=$home/controller.pid
SlurmdPidFile=$home/%n.pid
SlurmctldLogFile=$home/controller.log
SlurmdLogFile=$home/%n.log
ProctrackType=proctrack/pgid
MailProg=/bin/true
SlurmdParameters=config_overrides
NodeName=h[0-1] CPUs=2
PartitionName=all Nodes=ALL Default=YES
END
  echo CgroupPlugin=cgroup/v1 >"$home/cgroup.conf" # which, unlike v2, touches nothing unasked
  mungekey --keyfile "$home/munge.key"
  munged --force --origin 127.0.0.1 --key-file "$home/munge.key" --socket "$home/munge.socket" \
    --pid-file "$home/munge.pid" --log-file "$home/munge.log" --seed-file "$home/munge.seed"
  testnet exec h0 slurmctld
  for host in h0 h1; do
    testnet exec "$host" slurmd -N "$host"
  done
  testnet exec h0 timeout 60 srun --quiet -N 2 true
}

start_slurm
srun=(srun --quiet --time 1 -N 2)
report=(/bin/sh -c 'test "$SLURM_PROCID" = 0 || printenv "$@" | paste -sd "|"' report
  LD_PRELOAD UCX_A OMPI_MCA_pml LISTED OTHER)
ours="$library|a; b,c|ucx"
(
  export UCX_A='a; b,c' LISTED=y OTHER=x
  expect "all, by default" 0 "$ours|y|x" launch "${srun[@]}" "${report[@]}"
  expect "--export=NONE" 0 "$ours" launch "${srun[@]}" --export=NONE "${report[@]}"
  expect "a list" 0 "$ours|y" launch "${srun[@]}" --export LISTED "${report[@]}"
  SLURM_EXPORT_ENV=NONE expect "SLURM_EXPORT_ENV, in a script" 0 "$ours" \
    launch sh -c '"$@"' script "${srun[@]}" "${report[@]}"
  expect "exit status" 7 '*' launch "${srun[@]}" sh -c 'exit 7'
  ((failures == 0))
) || failures=1

export UCX_NET_DEVICES=rail0,rail1
two='2 independent paths between h0 and h1: rail0 (tcp, sw), rail1 (tcp, sw)'
mpi=("${srun[@]}" -n 4 --mpi=pmix "$UCXFT_BUILD/bin/mpi_check")
expect "too few paths" "$failed" "ucxft: required paths are missing: *$two" \
  said launch --require-paths 3 "${mpi[@]}" --seconds 0.01
UCX_NET_DEVICES=all expect "srun on a rail" 0 "ucxft: the launcher's own * the rail mgmt: *job" \
  said launch --quiet "${mpi[@]}" --seconds 0.01

launch "${mpi[@]}" --seconds 60 --report-seconds 0.05 --stop-file "$job_dir/stop" \
  >"$job_log" 2>&1 </dev/null &
job_pid=$!
expect "the job runs" 0 '' await 30 log_has '^progress'
expect "it is protected" 0 "ucxft: protected: $two" log_lines '^ucxft: '
rail=$(testnet busiest h0)
testnet fault silent h0 "$rail"
expect "it fails over" 0 '' await 30 log_has "ucxft failover: .*rail=$rail .*replayed=[1-9]"
stop_check
job_passed || die "the job did not survive: $(<"$job_log")"

((failures == 0))
