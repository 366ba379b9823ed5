#!/bin/bash
# Runs tasks.txt on every core of the allocation:  qsub pbspro.sh
# Submit it again, on any number of nodes, to carry on after a stop.
#PBS -N salvo
#PBS -l select=3:ncpus=4:mpiprocs=4
#PBS -l place=scatter
#PBS -l walltime=02:00:00
#PBS -S /bin/bash
#PBS -V
#PBS -j oe

cd "$PBS_O_WORKDIR" || exit 2
exec salvo run tasks.txt
