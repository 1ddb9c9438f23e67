#!/usr/bin/env bash
# The full forms of the cases that have one. It takes about a quarter of an hour.
set -euo pipefail

status=0
for test in {outage,stopped_peer,slow_rail,full_receiver,flat_usage}.{tcp,mlx5} \
  {starved_peer,incast,all_to_all}.tcp; do
  "$(dirname "$0")/run.sh" --full "${test%.*}" "${test#*.}" || status=1
done
exit "$status"
