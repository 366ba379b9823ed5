//go:build browser

package browser

import (
	"io"
	"net"
	"net/url"
	"os"
	"testing"
)

// locallyAndRemotely runs a test on a job of this host, and on one in a batch job whose page is reached
// through a tunnel. The scheduler is a stand-in for Slurm, and the tunnel a forwarder on another port.
func locallyAndRemotely(t *testing.T, tasks []string, test func(*testing.T, *job)) {
	t.Parallel()
	t.Run("local", func(t *testing.T) { test(t, newJob(t, "tasks.txt", tasks...)) })
	t.Run("remote", func(t *testing.T) {
		j := newJob(t, "tasks.txt", tasks...)
		j.goRemote(map[string]string{"squeue": "echo 7 2:00:00"})
		test(t, j)
	})
}

// goRemote makes the job a remote one, with these scripts as Slurm's commands.
func (j *job) goRemote(scripts map[string]string) {
	j.remote, scripts["scontrol"] = true, "exit 1"
	for command, script := range scripts {
		if err := os.WriteFile(j.path(command), []byte("#!/bin/sh\n"+script+"\n"), 0o755); err != nil {
			j.t.Fatal(err)
		}
	}
}

// environment puts only salvo run in the batch job. The other commands are typed on a login node.
func (j *job) environment(command string) []string {
	env := os.Environ()
	if j.remote {
		env = append(env, "PATH="+j.folder+":"+os.Getenv("PATH"))
	}
	if j.remote && command == "run" {
		env = append(env, "SLURM_JOB_ID=7", "SLURM_JOB_NODELIST=n008", "SLURMD_NODENAME=n008", "SLURM_JOB_CPUS_PER_NODE=2")
	}
	return env
}

// tunnel forwards a free port to a dashboard, as ssh -L does, and returns the URL at this end.
func (j *job) tunnel(address string) string {
	far, err := url.Parse(address)
	if err != nil {
		j.t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		j.t.Fatal(err)
	}
	j.t.Cleanup(func() { listener.Close() })
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		to.Close()
	}
	go func() {
		for in, err := listener.Accept(); err == nil; in, err = listener.Accept() {
			if out, err := net.Dial("tcp", far.Host); err != nil {
				in.Close()
			} else {
				go pass(out, in)
				go pass(in, out)
			}
		}
	}()
	near := *far
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	near.Host = "localhost:" + port
	return near.String()
}
