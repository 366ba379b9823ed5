#!/bin/bash
# Gives an open job three bursts of sleeping tasks on the Slurm test cluster, with a pool
# of worker jobs, and prints what share of the core time that Slurm granted ran
# tasks. Needs root and Debian.
#
#   bench-pool.sh SALVO_BINARY
#
# The main batch job counts too. The grant is taken from Slurm's own start and end times.
set -euo pipefail
export LC_ALL=C

salvo=$(readlink -f "${1:?usage: $0 SALVO_BINARY}")
cluster=$(dirname "$(readlink -f "$0")")/slurm.sh
export TESTBED_SCHEDULING=${TESTBED_SCHEDULING-batch_sched_delay=0,sched_interval=1,bf_interval=1}
TESTBED_HOME=$(mktemp -d)
export TESTBED_HOME SALVO_SITE=none
trap '"$cluster" down; rm -rf "$TESTBED_HOME"' EXIT
exports=$("$cluster" up)
eval "$exports"
cd "$TESTBED_HOME"

login() { "$cluster" on login "$salvo" "$@"; }

login submit --job-dir job --open --cores-per-node 1 --time 1h --workers auto --max-workers 9 --idle-exit 2s </dev/null >/dev/null
until [[ -e job/access ]]; do sleep 0.2; done
for tasks in 200 60 120; do
	awk -v n="$tasks" 'BEGIN {for (i = 0; i < n; i++) print "sleep", 1 + i % 3}' >burst
	login add job burst --wait
	sleep 8 # for longer than a worker job stays
done
login close job
while [[ $(squeue -h) ]]; do sleep 1; done

login status job | grep Campaign
held=$(login status job --json | grep -o '"held_seconds":[0-9.]*' | cut -d: -f2)
SLURM_TIME_FORMAT=%s squeue -h --states=all -O NumCPUs,StartTime,EndTime | awk -v held="$held" '{granted += $1 * ($3 - $2)}
	END {printf "%d batch jobs were granted %d core-seconds, and tasks held %d\npool %.2f\n", NR, granted, held, held / granted}'
