//go:build clusters

package clusters

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// mpiStory is a story that has testdata/ranks.c built with each library, as ./openmpi and ./mpich.
func (c *cluster) mpiStory(t *testing.T, name string, tell func(*testing.T, *user)) {
	c.story(t, name, func(t *testing.T, u *user) {
		u.sh(fmt.Sprintf(`test -e ../mpich || { gcc -DOPEN_MPI %[1]q -o ../openmpi -l:libmpi.so.40; gcc %[1]q -o ../mpich -l:libmpich.so.12; }
			ln -s ../openmpi ../mpich .`, sources+"/testdata/ranks.c"))
		tell(t, u)
	})
}

// upForMPI has MPICH talk over TCP. It would take the hosts, which share a kernel, for one machine.
func upForMPI(t *testing.T, name string) *cluster {
	c := up(t, name)
	c.env = append(c.env, "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1", "UCX_TLS=tcp,self")
	return c
}

// ranksRan checks that each task's ranks met once, on just the hosts that its row names.
func (u *user) ranksRan(ranks ...int) {
	u.t.Helper()
	u.succeeded(len(ranks))
	for _, row := range u.rows() {
		if row["status"] != "success" {
			continue
		}
		id, _ := strconv.Atoi(row["id"])
		var want []string
		for part := range strings.SplitSeq(row["mpi_ranks"], ",") {
			host, count, _ := strings.Cut(part, ":")
			for n, _ := strconv.Atoi(count); n > 0; n-- {
				want = append(want, fmt.Sprintf("%d/%d@%s", len(want), ranks[id-1], host))
			}
		}
		got := strings.Fields(strings.ReplaceAll(row["output"], `\n`, " "))
		slices.Sort(got)
		equal(u.t, row["command"], fmt.Sprint(len(got), got, row["reason"]), fmt.Sprint(ranks[id-1], want, ""))
	}
}

// ranksLeft lists the ranks and the launchers' daemons on every node.
func (u *user) ranksLeft() (left string) {
	for _, host := range []string{"n1", "n2", "n3"} {
		left += u.on(host, `ps -eo stat=,comm= | awk '$1 !~ /^Z/ && $2 ~ /^(openmpi|mpich|orted|hydra|salvo-rsh|sleep)/ && NR > 2'`)
	}
	return left
}

func TestSlurmMPI(t *testing.T) {
	c := upForMPI(t, "slurm")
	c.mpiStory(t, "every launcher starts exactly the task's ranks", func(t *testing.T, u *user) {
		u.write("run.sh", "#!/bin/sh\nmpirun ./openmpi\n")
		u.write("tasks.txt", `mpi-ranks=6 ./openmpi
			mpi-ranks=9 ./mpich
			mpi-ranks=5 ./run.sh
			mpi-ranks=5 cores=2 /usr/bin/mpirun.mpich ./mpich
			mpi-ranks=7 srun ./mpich
			mpi-ranks=5 srun ./openmpi
			mpi-ranks=2 srun ./mpich
			mpi-ranks=2 ./openmpi
			mpi-ranks=3 gpus=1 mpirun.mpich sh -c 'echo $(uname -n):$CUDA_VISIBLE_DEVICES >>devices; exec ./mpich'
		`)
		_, said, _ := u.try("salvo submit tasks.txt --gpus-per-node 0 --cores 2")
		contains(t, said, "nothing was submitted")
		u.sh("salloc -N3 --exclusive --mem=0 salvo run tasks.txt")
		u.ranksRan(6, 9, 5, 5, 7, 5, 2, 2, 3)
		equal(t, "GPUs of the ranks", u.sh("cut -d: -f2 devices | sort | xargs"), "0 0,1 0,1")
	})
	c.mpiStory(t, "submit asks for the nodes, and no rank of srun outlives the first worker", func(t *testing.T, u *user) {
		u.write("tasks.txt", "mpi-ranks=11 ./mpich\n")
		_, said, _ := u.try("salvo submit tasks.txt")
		contains(t, said, "mpi-ranks=11", "room for 10")
		_, said, _ = u.try("salloc -N1 -n2 salvo check tasks.txt")
		contains(t, said, "mpi-ranks=11", "room for 2")

		u.write("tasks.txt", "mpi-ranks=7 cmd=echo $(uname -n) $PPID >worker; until [ $SALVO_ATTEMPT = 1 -o -e go ]; do read -t 0.1 <> <(:); done; srun ./mpich go\n")
		u.sh("salvo submit tasks.txt --time 1h")
		u.awaitStarted(7)
		host, pid, _ := strings.Cut(strings.TrimSpace(u.read("worker")), " ")
		u.on(host, "kill -KILL "+pid)
		u.await("the attempt to be lost", func() bool { return u.count("lost") == 1 })
		equal(t, "ranks left", u.ranksLeft(), "")
		u.release()
		u.awaitSilence(squeue)
		u.ranksRan(7)
	})
}

func TestSSHMPI(t *testing.T) {
	c := upForMPI(t, "ssh")
	const run = "salvo run tasks.txt --hosts 'n[1-2]:2,n3:1' --grace 0.2"
	c.mpiStory(t, "ranks span hosts, or fail for want of a launcher", func(t *testing.T, u *user) {
		u.write("tasks.txt", "mpi-ranks=5 ./openmpi\nmpi-ranks=3 cmd=cd . && ./mpich | cat\n")
		u.sh(run)
		u.ranksRan(5, 3)

		u.write("tasks.txt", "mpi-ranks=2 sh -c ./openmpi\nmpi-ranks=2 env ./mpich\n")
		_, _, status := u.try(run + " --fresh")
		equal(t, "exit status", status, 1)
		equal(t, "failures", u.count("failure"), 2)
		for _, row := range u.rows() {
			contains(t, row["reason"], "would have run as a single rank")
		}
	})
	c.mpiStory(t, "no rank outlives a cancel or the coordinator", func(t *testing.T, u *user) {
		const line = `mpi-ranks=5 cmd=for host in n1 n2 n3; do ssh -n $host 'sleep 600 >/dev/null 2>&1 &'; done; mpirun.mpich -launcher ssh -launcher-exec ssh -genvall ./mpich go` + "\n"
		u.write("tasks.txt", line+line)
		wait := u.start("login", "echo $$ >coordinator; exec "+run)
		u.awaitStarted(5)
		u.sh("salvo pause tasks.txt; salvo cancel tasks.txt --id 1")
		u.await("the cancel", func() bool { return u.count("cancelled") == 1 })
		equal(t, "ranks left", u.ranksLeft(), "")

		u.sh("salvo unpause tasks.txt")
		u.awaitStarted(10)
		contains(t, u.ranksLeft(), "mpich", "sleep")
		u.sh("kill -KILL $(cat coordinator)")
		wait()
		u.await("the ranks to end", func() bool { return u.ranksLeft() == "" })
	})
}
