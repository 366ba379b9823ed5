#!/bin/bash
# Runs tasks.txt on every slot of the allocation:  qsub gridengine.sh
# Submit it again, with any number of slots, to carry on after a stop.
# The name "mpi" is the site's choice: take one from "qconf -spl" that has
# control_slaves TRUE. Without -notify, qdel kills with no warning.
#$ -N salvo
#$ -pe mpi 10
#$ -l h_rt=02:00:00
#$ -notify
#$ -S /bin/bash
#$ -cwd
#$ -V
#$ -j y

exec salvo run tasks.txt "$@"
