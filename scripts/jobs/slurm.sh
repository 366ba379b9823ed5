#!/bin/bash
# Runs tasks.txt on every core of the allocation:  sbatch slurm.sh
# Submit it again, on any number of nodes, to carry on after a stop.
#SBATCH --job-name=salvo
#SBATCH --nodes=3
#SBATCH --exclusive
#SBATCH --time=02:00:00
#SBATCH --signal=B:USR2@30
#SBATCH --no-kill
#SBATCH --open-mode=append

exec salvo run tasks.txt "$@"
