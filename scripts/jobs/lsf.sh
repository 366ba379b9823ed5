#!/bin/bash
# Runs tasks.txt on every slot of the allocation:  bsub < lsf.sh
# Submit it again, with any number of slots, to carry on after a stop.
#BSUB -J salvo
#BSUB -n 12
#BSUB -R "span[ptile=4]"
#BSUB -W 2:00
#BSUB -env "all, LSB_DJOB_COMMFAIL_ACTION=KILL_TASKS"
#BSUB -wa USR2
#BSUB -wt 1
#BSUB -o salvo.%J.out

exec salvo run tasks.txt
