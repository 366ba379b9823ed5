package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"salvo/integration/harness"
)

// The ports of the site's first server, in the round's own network.
const clientPort, routePort = 4222, 6222

// site is a JetStream cluster, which stands in for the embedded server.
type site struct {
	program string
	servers [3]*exec.Cmd
	unwell  sync.Mutex // held while a server is down: three can spare only one
}

func startSite(program string) *site {
	s := &site{program: program}
	for i := range s.servers {
		s.start(i)
	}
	harness.Await(func() bool {
		conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", clientPort))
		return err == nil && conn.Close() == nil
	})
	return s
}

func (s *site) urls(port int) string {
	var urls []string
	for i := range s.servers {
		urls = append(urls, fmt.Sprint("nats://127.0.0.1:", port+i))
	}
	return strings.Join(urls, ",")
}

func (s *site) start(i int) {
	name := fmt.Sprint("server", i)
	// Told of no other server, a worker keeps to its relay.
	s.servers[i] = exec.Command(s.program, "--name", name, "--jetstream", "--store_dir", storeDisk+"/"+name, "--log", "messages/"+name,
		"--addr", "127.0.0.1", "--port", fmt.Sprint(clientPort+i), "--no_advertise",
		"--cluster_name", "site", "--cluster", strings.Split(s.urls(routePort), ",")[i], "--routes", s.urls(routePort))
	try(s.servers[i].Start())
}

// failServer takes one server away, unless another is missing.
func (r *round) failServer(signal syscall.Signal) bool {
	s := r.site
	if !r.up || !s.unwell.TryLock() {
		return false
	}
	i := r.dice.IntN(len(s.servers))
	r.notef("chose server %d", i)
	try(s.servers[i].Process.Signal(signal))
	r.healLater(func() {
		defer s.unwell.Unlock()
		if signal == syscall.SIGSTOP {
			try(s.servers[i].Process.Signal(syscall.SIGCONT))
			return
		}
		_ = s.servers[i].Wait() // it was killed
		s.start(i)
		time.Sleep(workerTimeout) // to catch up
	})
	return true
}

// buildServer compiles the nats-server that go.mod names.
func buildServer(path string) error {
	build := exec.Command("go", "build", "-o", path, "github.com/nats-io/nats-server/v2")
	build.Stderr = os.Stderr
	return build.Run()
}
