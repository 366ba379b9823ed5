#!/bin/bash
# Runs tasks.txt on every core of the allocation:  qsub torque.sh
# Submit it again, on any number of nodes, to carry on after a stop.
#PBS -N salvo
#PBS -l nodes=3:ppn=4
#PBS -l walltime=02:00:00
#PBS -f
#PBS -S /bin/bash
#PBS -V
#PBS -j oe

# The login shell that starts this script has reset PATH.
PATH=${PBS_O_PATH:-$PATH}
cd "$PBS_O_WORKDIR" || exit 2
exec salvo run tasks.txt
