#!/bin/bash
# A job script as Nitro's users write them. Submit it with sbatch or qsub, with
# launch_nitro.sh on PATH. To resume a job, submit it again with NITROJOBID set
# to the id of its first run.
#SBATCH --nodes=3 --exclusive --time=01:00:00 --ignore-pbs
#PBS -l nodes=3:ppn=4,walltime=01:00:00
#PBS -V

cd "${PBS_O_WORKDIR:-.}" || exit 2

export NITRO_TASK_FILE=${NITRO_TASK_FILE:-tasks.txt}
# export NITROJOBID=1234
# export NITRO_OPTIONS="--job-dir $HOME/nitro/fits"
# export NITRO_COORD_OPTIONS="--coord-threads 1 --linger 120"
# export NITRO_WORKER_OPTIONS="--thread-ratio 2"

exec launch_nitro.sh
