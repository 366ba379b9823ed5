package mpi

import (
	"context"

	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/vmihailenco/msgpack/v5"
)

// Request is a command that the task wants run on one of its hosts.
type Request struct {
	Host, Command string
	Env           []string // of the caller
}

// Reply tells how such a command ended.
type Reply struct {
	Exit           int
	Stdout, Stderr []byte
}

// withSocket calls use with an address of a folder's socket, which is short enough however long the folder's path.
func withSocket(folder string, use func(*net.UnixAddr) error) error {
	dir, err := os.Open(folder)
	if err != nil {
		return err
	}
	defer dir.Close()
	return use(&net.UnixAddr{Net: "unix", Name: fmt.Sprintf("/proc/self/fd/%d/socket", dir.Fd())})
}

// Serve answers the task's calls of salvo-rsh, each in a goroutine of its own, until Close. The
// context of run is done when the caller has had a signal to stop, or has died.
func (f *Folder) Serve(run func(context.Context, Request) Reply) error {
	var listener *net.UnixListener
	err := withSocket(f.path, func(address *net.UnixAddr) (err error) {
		listener, err = net.ListenUnix("unix", address)
		return err
	})
	if err != nil {
		return fmt.Errorf("listen for an MPI task's launcher: %w", err)
	}
	listener.SetUnlinkOnClose(false) // the address no longer leads there
	f.listener = listener
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				listener.Close() // so that no caller waits for good
				return
			}
			go answer(conn, run)
		}
	}()
	return nil
}

func answer(conn net.Conn, run func(context.Context, Request) Reply) {
	defer conn.Close()
	var request Request
	if msgpack.NewDecoder(conn).Decode(&request) != nil {
		return
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go func() {
		_, _ = io.Copy(io.Discard, conn) // the caller only closes its end
		stop()
	}()
	_ = msgpack.NewEncoder(conn).Encode(run(ctx, request)) // the caller may have died
}

// rsh has a command run on another host, and returns its exit status.
func rsh(args []string) (exit int, err error) {
	if args = args[skipOptions(args, 0):]; len(args) < 2 {
		return 0, errors.New("usage: " + rshHelper + " HOST COMMAND")
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	var conn *net.UnixConn
	err = withSocket(filepath.Dir(os.Getenv(rshName)), func(address *net.UnixAddr) (err error) {
		conn, err = net.DialUnix("unix", nil, address)
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("%s works only on the first host of an MPI task: %w", rshHelper, err)
	}
	defer conn.Close()
	leavePath()
	var reply Reply
	if err = msgpack.NewEncoder(conn).Encode(Request{Host: args[0], Command: strings.Join(args[1:], " "), Env: os.Environ()}); err == nil {
		go func() {
			<-signals
			_ = conn.CloseWrite() // if that fails, so does the wait for the reply
		}()
		err = msgpack.NewDecoder(conn).Decode(&reply)
	}
	if err != nil {
		return 0, fmt.Errorf("run a command on %s: %w", args[0], err)
	}
	_, _ = os.Stdout.Write(reply.Stdout)
	_, _ = os.Stderr.Write(reply.Stderr)
	return reply.Exit, nil
}
