package fleet

import (
	"bytes"
	"cmp"
	"io"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	"salvo/internal/cluster/scheduler"
)

// Launcher starts a worker on each node of a Roster that lacks one. One
// goroutine at a time may use it.
type Launcher struct {
	Roster      *Roster
	Allocation  *scheduler.Allocation
	Worker      []string // the command that joins the job, with absolute paths
	Env         []string
	Diagnostics io.Writer // takes what the launches print

	count   int
	group   sync.WaitGroup
	mu      sync.Mutex
	running map[int]*exec.Cmd
}

// Fill starts the launches that are due.
func (l *Launcher) Fill() {
	nodes := l.Roster.vacant()
	if i := slices.IndexFunc(nodes, func(n scheduler.Node) bool { return n.Local }); i >= 0 {
		name := nodes[i].Name
		// By this path it still starts after an upgrade has replaced the binary.
		l.start("/proc/self/exe", scheduler.Launch{Nodes: []string{name}, Argv: append(slices.Clip(l.Worker), "--node="+name), Env: l.Env})
		nodes = slices.Delete(nodes, i, i+1)
	}
	if len(nodes) > 0 {
		for _, launch := range l.Allocation.Launches(l.Worker, nodes) {
			l.start(launch.Argv[0], launch)
		}
	}
}

func (l *Launcher) start(path string, launch scheduler.Launch) {
	l.count++
	number, words := l.count, &lastLine{to: l.Diagnostics}
	l.Roster.launched(number, launch.Nodes)
	cmd := exec.Command(path)
	cmd.Args, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = launch.Argv, launch.Env, words, words, 100*time.Millisecond
	// Ctrl-C is for the coordinator alone, which stops the workers in order. And a
	// task that opens the terminal gets an error, where a background group would hang.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// PBS accounts for a job and suspends it by its session, and gives a batch job no terminal.
	if scheduler.TracksSession(l.Env) {
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	}
	if err := cmd.Start(); err != nil {
		l.Roster.launchEnded(number, launch.Nodes, err.Error())
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.running == nil {
		l.running = map[int]*exec.Cmd{}
	}
	l.running[number] = cmd
	l.group.Go(func() {
		_ = cmd.Wait() // ProcessState tells
		l.mu.Lock()
		delete(l.running, number)
		l.mu.Unlock()
		if !cmd.ProcessState.Exited() {
			words.line = "" // what it last said was about something else
		}
		l.Roster.launchEnded(number, launch.Nodes, cmp.Or(words.line, cmd.ProcessState.String()))
	})
}

// Close ends the launches. Their workers have left or were given up, so after
// patience it asks with TERM, and a second later with KILL.
func (l *Launcher) Close(patience time.Duration) {
	ended := make(chan struct{})
	go func() {
		l.group.Wait()
		close(ended)
	}()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		select {
		case <-ended:
			return
		case <-time.After(patience):
		}
		l.mu.Lock()
		for _, cmd := range l.running {
			_ = syscall.Kill(-cmd.Process.Pid, signal) // it may have just ended
		}
		l.mu.Unlock()
		patience = time.Second
	}
	<-ended
}

// lastLine passes text on, and remembers its last line.
type lastLine struct {
	to   io.Writer
	line string
}

func (w *lastLine) Write(p []byte) (int, error) {
	if text := bytes.TrimSpace(p); len(text) > 0 {
		text = bytes.TrimPrefix(text[bytes.LastIndexByte(text, '\n')+1:], []byte("salvo: "))
		w.line = string(text[:min(len(text), 500)])
	}
	_, _ = w.to.Write(p) // a full disk must not break the launch's pipe
	return len(p), nil
}
