#!/bin/bash
# Adds this batch job's nodes to a job that nitro_job.sh started. Submit it with
# NITROJOBID set to that job's id, and with launch_nitro.sh on PATH:
#
#   NITROJOBID=1234 sbatch worker_job.sh
#SBATCH --nodes=1 --exclusive --time=01:00:00 --ignore-pbs
#PBS -l nodes=1:ppn=4,walltime=01:00:00
#PBS -V

export NITROJOBID=${NITROJOBID:?set it to the id of the job to join}
# export NITRO_WORKER_OPTIONS="--linger 60"

exec launch_nitro.sh --mode worker
