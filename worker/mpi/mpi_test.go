package mpi

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"salvo/schema"
)

func TestOnlyALineWithoutALauncherGetsOne(t *testing.T) {
	for line, want := range map[string]string{
		`./fit 7`:                       `<./fit> ./fit 7`,
		`cd "a b" && X=1 "$BIN/fit" >o`: `cd "a b" && X=1 <"$BIN/fit"> "$BIN/fit" >o`,
		`time ./fit | tee log`:          `time <./fit> ./fit | <tee> tee log`,
		`module load x; exec fit`:       `module load x; exec <fit> fit`,
		`$(which fit) 7`:                `$(<which> which fit) 7`,
		`./fit mpirun.log`:              `<./fit> ./fit mpirun.log`,
		`./prepare && mpirun ./fit`:     "",
		`nice "$MPI/bin/mpiexec" ./fit`: "",
		`srun ./fit; ./plot`:            "",
		`mpirun.mpich ./fit`:            "",
		`./fit 'unclosed`:               "",
	} {
		if want = strings.NewReplacer(" >o", " >o", "<", "$(start --if-linked ", ">", ")").Replace(want); want == "" {
			want = line
		}
		if got := withLauncher(&schema.Task{Command: line}, "start"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if got := withLauncher(&schema.Task{Command: "print(1)", Shell: "/usr/bin/python3"}, "start"); got != "print(1)" {
		t.Errorf("a line that is not for a shell became %s", got)
	}
}

func TestSSHMarksOnlyCommandsOnTheTasksHosts(t *testing.T) {
	hosts := t.TempDir() + "/hosts"
	if err := os.WriteFile(hosts, []byte("n1.site\nn2\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv(hostFileName, hosts)
	t.Setenv(markName, "m")
	const marked = `exec env SALVO_MPI_MARK=m "$SHELL" -c 'a b'`
	for args, want := range map[string]string{
		"ssh n1 a b":                  "ssh n1 " + marked,
		"ssh -n -o X=n2 me@n2 -x a b": "ssh -n -o X=n2 me@n2 -x " + marked,
		"ssh -p22 n2 a b":             "ssh -p22 n2 " + marked,
		"ssh -l n1 n3 a b":            "ssh -l n1 n3 a b",
		"ssh -N n1":                   "ssh -N n1",
		"ssh -o":                      "ssh -o",
	} {
		if got := strings.Join(withMark(strings.Fields(args)), " "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestOnlyTheAttemptsRanksAreEnded(t *testing.T) {
	f, err := Open([]string{"TMPDIR=" + t.TempDir(), "SLURM_JOB_ID=1"}, "testmark")
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	ended := map[*exec.Cmd]syscall.Signal{}
	for env, signal := range map[string]syscall.Signal{
		"SALVO_MPI_MARK=testmark":                                          syscall.SIGKILL,
		"SLURM_SALVO_MPI_MARK=testmark SLURM_JOB_ID=1":                     syscall.SIGKILL,
		"SALVO_MPI_MARK=testmark2":                                         syscall.SIGTERM,
		"SALVO_MPI_MARK=testmark SLURM_JOB_ID=2 SLURM_SALVO_MPI_JOB=1 A=b": syscall.SIGTERM,
	} {
		cmd := exec.Command("sh", "-c", "echo; read line")
		cmd.Env = strings.Fields(env)
		_, _ = cmd.StdinPipe()
		out, _ := cmd.StdoutPipe()
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		if _, err := out.Read(make([]byte, 1)); err != nil {
			t.Fatal(err)
		}
		ended[cmd] = signal
	}
	f.EndRanks()
	for cmd, want := range ended {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
		if got := cmd.ProcessState.Sys().(syscall.WaitStatus).Signal(); got != want {
			t.Errorf("a process with %v ended by %v, want %v", cmd.Env, got, want)
		}
	}
}
