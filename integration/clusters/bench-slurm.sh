#!/bin/bash
# Runs the same command through Salvo, a job array and an srun loop on one test
# cluster, and prints each one's rate once it runs. The last line is Salvo's rate
# over the array's. Needs root and Debian.
#
#   bench-slurm.sh SALVO_BINARY
#
# SALVO_TASKS, ARRAY_TASKS and SRUN_TASKS change how many tasks each gets. Slurm is
# set to schedule without delay; TESTBED_SCHEDULING= gives its defaults.
set -euo pipefail
export LC_ALL=C

salvo=$(readlink -f "${1:?usage: $0 SALVO_BINARY}")
cluster=$(dirname "$(readlink -f "$0")")/slurm.sh
: "${SALVO_TASKS:=10000}" "${ARRAY_TASKS:=200}" "${SRUN_TASKS:=300}"
export TESTBED_SCHEDULING=${TESTBED_SCHEDULING-batch_sched_delay=0,sched_min_interval=0,sched_interval=1,bf_interval=1}
TESTBED_HOME=$(mktemp -d)
export TESTBED_HOME
trap '"$cluster" down; rm -rf "$TESTBED_HOME"' EXIT
exports=$("$cluster" up)
eval "$exports"
cd "$TESTBED_HOME"

# Each task notes when it ran.
task="/bin/date +%s.%N >>ran"

# measure NAME TASKS SBATCH_ARG... prints a line, and leaves the rate in $rate. That
# is taken from the first tenth of the tasks to the last tenth, so it leaves out the
# submission, the wait in the queue, and filling and draining the slots.
measure() {
	local start=$EPOCHREALTIME id first
	: >ran
	id=$(sbatch --parsable --time=30 --output=/dev/null "${@:3}")
	while [[ $(squeue -h) ]]; do sleep 1; done
	if [[ $(squeue -h --states=all --jobs="$id" --format=%T | sort -u) != COMPLETED || $(wc -l <ran) != "$2" ]]; then
		echo "$1 did not complete" >&2
		exit 1
	fi
	read -r rate first < <(sort -n ran | awk -v start="$start" '{at[NR] = $1}
		END {from = int((NR + 9) / 10); to = NR - from; print (to - from) / (at[to] - at[from]), at[1] - start}')
	printf '%-12s %6d tasks %9.1f tasks/s, the first after %.1f s\n' "$1" "$2" "$rate" "$first"
}

measure "job array" "$ARRAY_TASKS" --array="1-$ARRAY_TASKS" --wrap="exec $task"
array=$rate
measure "srun loop" "$SRUN_TASKS" -N3 -n10 --wrap="seq $SRUN_TASKS | xargs -P10 -I{} srun -N1 -n1 --exact $task"
seq "$SALVO_TASKS" | sed "s|.*|$task|" >tasks.txt
measure salvo "$SALVO_TASKS" -N3 -n10 --wrap="exec ${salvo@Q} run tasks.txt"
awk -v salvo="$rate" -v array="$array" 'BEGIN {printf "slurm %.1f\n", salvo / array}'
