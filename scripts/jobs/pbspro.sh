#!/bin/bash
# Runs tasks.txt on every core of the allocation:  qsub pbspro.sh
# Submit it again, on any number of nodes, to carry on after a stop.
# Give your own umask: without one, PBS makes all files private.
#PBS -N salvo
#PBS -l select=3:ncpus=4:mpiprocs=4:mem=8gb
#PBS -l place=scatter
#PBS -l walltime=02:00:00
#PBS -W tolerate_node_failures=all
#PBS -W umask=022
#PBS -S /bin/bash
#PBS -V
#PBS -j oe

# The login shell that starts this script has reset PATH.
PATH=${PBS_O_PATH:-$PATH}
cd "$PBS_O_WORKDIR" || exit 2
exec salvo run tasks.txt
