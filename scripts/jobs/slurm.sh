#!/bin/bash
# Runs tasks.txt on every core of the allocation:  sbatch slurm.sh
# Submit it again, on any number of nodes, to carry on after a stop.
# From Slurm 24.11, add --oom-kill-step=0: one task out of memory may else end the job.
#SBATCH --job-name=salvo
#SBATCH --nodes=3
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=02:00:00
#SBATCH --signal=B:USR2@30
#SBATCH --no-kill
#SBATCH --open-mode=append

exec salvo run tasks.txt "$@"
