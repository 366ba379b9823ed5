#!/bin/bash
# Runs ensembles of a short MPICH program on the Slurm test cluster, through srun in a
# loop, srun under xargs, and Salvo. It prints the seconds that each took, from the start
# of its allocation to the end. Needs root and Debian.
#
#   bench-mpi.sh SALVO_BINARY
set -euo pipefail
export LC_ALL=C UCX_TLS=tcp,self

salvo=$(readlink -f "${1:?usage: $0 SALVO_BINARY}")
sources=$(dirname "$(readlink -f "$0")")
export TESTBED_SCHEDULING=batch_sched_delay=0,sched_interval=1
TESTBED_HOME=$(mktemp -d)
export TESTBED_HOME
trap '"$sources/slurm.sh" down; rm -rf "$TESTBED_HOME"' EXIT
exports=$("$sources/slurm.sh" up)
eval "$exports"
cd "$TESTBED_HOME"
gcc "$sources/testdata/ranks.c" -o ranks -l:libmpich.so.12

# measure NAME RUNS RANKS SCRIPT
measure() {
	: >ran
	salloc --quiet -N3 -n10 --time=30 bash -c "TIMEFORMAT=%R; time { $4; } 2>log" 2>took
	if [[ $(grep -c "/$3@" ran) != $(($2 * $3)) ]]; then
		echo "$1 did not complete" >&2
		exit 1
	fi
	printf '%3d runs of %d ranks  %-12s %6.1f s\n' "$2" "$3" "$1" "$(tail -n 1 took)"
}

for ensemble in "40 2" "15 5"; do
	read -r runs ranks <<<"$ensemble"
	run="srun --mpi=pmi2 --exact -N1-3 -n$ranks ./ranks"
	measure "srun loop" "$runs" "$ranks" "for _ in {1..$runs}; do $run >>ran; done"
	measure "srun, xargs" "$runs" "$ranks" "seq $runs | xargs -P$((10 / ranks)) -I{} $run >>ran"
	seq "$runs" | sed "s|.*|mpi-ranks=$ranks ./ranks|" >tasks.txt
	measure salvo "$runs" "$ranks" "${salvo@Q} run tasks.txt --fresh --print >>ran"
done
