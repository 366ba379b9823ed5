#!/bin/bash
# Runs /bin/true through Salvo, a job array and an srun loop on the same test
# cluster, and prints each one's rate from submission to the end. The last line
# is Salvo's rate over the array's. Needs root and Debian.
#
#   bench-slurm.sh SALVO_BINARY
#
# SALVO_TASKS, ARRAY_TASKS and SRUN_TASKS change how many tasks each gets.
set -euo pipefail
export LC_ALL=C

salvo=$(readlink -f "${1:?usage: $0 SALVO_BINARY}")
cluster=$(dirname "$(readlink -f "$0")")/slurm.sh
: "${SALVO_TASKS:=20000}" "${ARRAY_TASKS:=100}" "${SRUN_TASKS:=100}"
TESTBED_HOME=$(mktemp -d)
export TESTBED_HOME
trap '"$cluster" down; rm -rf "$TESTBED_HOME"' EXIT
exports=$("$cluster" up)
eval "$exports"
cd "$TESTBED_HOME"

# measure NAME TASKS SBATCH_ARG... prints a line, and leaves the rate in $rate.
# It watches the queue itself: sbatch --wait looks only every few seconds.
measure() {
	local start=$EPOCHREALTIME id
	id=$(sbatch --parsable --time=30 --output=/dev/null "${@:3}")
	while [[ $(squeue -h) ]]; do sleep 0.2; done
	rate=$(awk -v n="$2" -v from="$start" -v to="$EPOCHREALTIME" 'BEGIN {print n / (to - from)}')
	if [[ $(squeue -h --states=all --jobs="$id" --format=%T | sort -u) != COMPLETED ]]; then
		echo "$1 did not complete" >&2
		exit 1
	fi
	printf '%-12s %6d tasks %9.1f tasks/s\n' "$1" "$2" "$rate"
}

measure "job array" "$ARRAY_TASKS" --array="1-$ARRAY_TASKS" --wrap=/bin/true
array=$rate
measure "srun loop" "$SRUN_TASKS" -N3 -n10 --wrap="seq $SRUN_TASKS | xargs -P10 -I{} srun -N1 -n1 --exact /bin/true"
seq "$SALVO_TASKS" | sed 's|.*|/bin/true|' >tasks.txt
measure salvo "$SALVO_TASKS" -N3 -n10 --wrap="exec ${salvo@Q} run tasks.txt"
awk -v salvo="$rate" -v array="$array" 'BEGIN {printf "slurm %.1f\n", salvo / array}'
