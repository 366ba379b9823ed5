#!/bin/bash
# A Slurm cluster: a login host and nodes n1, n2, n3 with 4, 4 and 2 CPUs. n1
# and n2 also have two pretend GPUs. See testbed.sh for the commands.
#
# TESTBED_SCHEDULING at "up" gives SchedulerParameters. CPU binding is off,
# because the nodes may have more CPUs than the machine.
name=slurm hosts=(login n1 n2 n3) net=10.213.0
# shellcheck source-path=SCRIPTDIR source=testbed.sh
. "$(dirname "$0")/testbed.sh"
export SLURM_CONF=$dir/slurm.conf

exports() { show SLURM_CONF; }
ready() { [[ $(on login sinfo -h -N -p main -t idle,mix,alloc,comp -r | wc -l) == 3 ]]; }

configure() {
	mkdir -p "$dir"/{state,spool}
	(umask 077 && head -c 128 /dev/urandom >"$dir/munge.key")
	for i in 0 1; do mknod "$dir/gpu$i" c 1 3; done
	echo "NodeName=n[1-2] Name=gpu File=$dir/gpu[0-1]" >"$dir/gres.conf"
	cat >"$SLURM_CONF" <<-END
		ClusterName=testbed
		SlurmctldHost=login
		AuthInfo=socket=$dir/munge.sock,cred_expire=10
		MailProg=/bin/true
		StateSaveLocation=$dir/state
		SlurmdSpoolDir=$dir/spool/%n
		SlurmctldPidFile=$dir/state/slurmctld.pid
		SlurmdPidFile=$dir/spool/%n.pid
		SlurmctldLogFile=$dir/slurmctld.log
		SlurmdLogFile=$dir/slurmd-%n.log
		ProctrackType=proctrack/linuxproc
		TaskPlugin=task/none
		SelectType=select/cons_tres
		SelectTypeParameters=CR_Core_Memory
		${TESTBED_SCHEDULING:+SchedulerParameters=$TESTBED_SCHEDULING}
		DefMemPerCPU=500
		GresTypes=gpu
		PreemptType=preempt/partition_prio
		PreemptMode=REQUEUE
		SlurmdParameters=config_overrides
		KillWait=5
		ReturnToService=2
		NodeName=n[1-2] Sockets=1 CoresPerSocket=4 RealMemory=4000 Gres=gpu:2
		NodeName=n3 Sockets=1 CoresPerSocket=2 RealMemory=2000
		PartitionName=main Nodes=ALL Default=YES GraceTime=10
		PartitionName=urgent Nodes=ALL PriorityTier=2 PreemptMode=OFF
	END
}

start() {
	need slurmctld slurmd slurm-client munge openmpi-bin mpich
	boot_hosts
	configure
	wrap /usr/bin sbatch srun salloc squeue sinfo scancel scontrol
	# --force: TMPDIR may be private to root, which munged otherwise objects to.
	on login munged --force --key-file="$dir/munge.key" --socket="$dir/munge.sock" \
		--pid-file="$dir/state/munged.pid" --seed-file="$dir/state/munge.seed" --log-file="$dir/munged.log"
	on login slurmctld
	retry on login scontrol show config
	for host in "${hosts[@]:1}"; do on "$host" slurmd -N "$host"; done
}

main "$@"
