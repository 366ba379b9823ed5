package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
)

const (
	// serveCommand makes this program the server of a slow mount.
	serveCommand = "serve-slowly"
	// cacheFor is how long the kernel may keep a name that exists, and a file's attributes. It is libfuse's default.
	cacheFor = time.Second
)

// slowMount is a folder on which each request that reaches the file server is delayed.
type slowMount struct {
	server *exec.Cmd
	ask    io.WriteCloser
	answer *bufio.Reader
}

// mountSlowly shows one folder at another. The server is a process of its own, which unmounts when this one has gone.
func (b *bench) mountSlowly(folder, mount string, delay time.Duration) *slowMount {
	m := &slowMount{server: exec.Command(b.hollow, serveCommand, folder, mount, delay.String())}
	m.server.Env, m.server.Stderr, m.server.SysProcAttr = []string{"PATH=" + os.Getenv("PATH")}, os.Stderr, &syscall.SysProcAttr{Setsid: true}
	m.ask, m.answer = must(m.server.StdinPipe()), bufio.NewReader(must(m.server.StdoutPipe()))
	check(m.server.Start())
	m.requests()
	return m
}

// requests returns how many have been delayed since the last call.
func (m *slowMount) requests() (n int) {
	must(fmt.Fprintln(m.ask))
	must(fmt.Fscanln(m.answer, &n))
	return n
}

func (m *slowMount) unmount() {
	check(m.ask.Close())
	check(m.server.Wait())
}

// serveSlowly answers each line of stdin with a count of requests, and unmounts at its end.
func serveSlowly(folder, mount string, delay time.Duration) {
	files := fs.NewNodeFS(must(fs.NewLoopbackRoot(folder)), &fs.Options{EntryTimeout: new(cacheFor), AttrTimeout: new(cacheFor)})
	slow := &delayed{RawFileSystem: files, delay: delay}
	// With passthrough, the kernel would read and write the files without asking.
	server, err := fuse.NewServer(slow, mount, &fuse.MountOptions{DirectMount: true, EnableLocks: true, DisabledCapabilities: fuse.CAP_PASSTHROUGH})
	if err != nil {
		panic(fmt.Sprintf("slowfs needs /dev/fuse, and root or fusermount: %v", err))
	}
	go server.Serve()
	check(server.WaitMount())
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		fmt.Println(slow.requests.Swap(0))
	}
	await(func() bool { return server.Unmount() == nil })
}

// delayed makes requests wait, side by side. It leaves out those whose answer no caller waits for, which are forget and release.
type delayed struct {
	fuse.RawFileSystem
	delay    time.Duration
	requests atomic.Int64
}

func (d *delayed) later() fuse.RawFileSystem {
	d.requests.Add(1)
	time.Sleep(d.delay)
	return d.RawFileSystem
}

func (d *delayed) Lookup(cancel <-chan struct{}, in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	return d.later().Lookup(cancel, in, name, out)
}

func (d *delayed) GetAttr(cancel <-chan struct{}, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	return d.later().GetAttr(cancel, in, out)
}

func (d *delayed) Statx(cancel <-chan struct{}, in *fuse.StatxIn, out *fuse.StatxOut) fuse.Status {
	return d.later().Statx(cancel, in, out)
}

func (d *delayed) SetAttr(cancel <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	return d.later().SetAttr(cancel, in, out)
}

func (d *delayed) Access(cancel <-chan struct{}, in *fuse.AccessIn) fuse.Status {
	return d.later().Access(cancel, in)
}

func (d *delayed) GetXAttr(cancel <-chan struct{}, in *fuse.InHeader, name string, dest []byte) (uint32, fuse.Status) {
	return d.later().GetXAttr(cancel, in, name, dest)
}

func (d *delayed) Readlink(cancel <-chan struct{}, in *fuse.InHeader) ([]byte, fuse.Status) {
	return d.later().Readlink(cancel, in)
}

func (d *delayed) StatFs(cancel <-chan struct{}, in *fuse.InHeader, out *fuse.StatfsOut) fuse.Status {
	return d.later().StatFs(cancel, in, out)
}

func (d *delayed) Create(cancel <-chan struct{}, in *fuse.CreateIn, name string, out *fuse.CreateOut) fuse.Status {
	return d.later().Create(cancel, in, name, out)
}

func (d *delayed) Mkdir(cancel <-chan struct{}, in *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	return d.later().Mkdir(cancel, in, name, out)
}

func (d *delayed) Link(cancel <-chan struct{}, in *fuse.LinkIn, name string, out *fuse.EntryOut) fuse.Status {
	return d.later().Link(cancel, in, name, out)
}

func (d *delayed) Symlink(cancel <-chan struct{}, in *fuse.InHeader, target, name string, out *fuse.EntryOut) fuse.Status {
	return d.later().Symlink(cancel, in, target, name, out)
}

func (d *delayed) Rename(cancel <-chan struct{}, in *fuse.RenameIn, from, to string) fuse.Status {
	return d.later().Rename(cancel, in, from, to)
}

func (d *delayed) Unlink(cancel <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return d.later().Unlink(cancel, in, name)
}

func (d *delayed) Rmdir(cancel <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return d.later().Rmdir(cancel, in, name)
}

func (d *delayed) Open(cancel <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	return d.later().Open(cancel, in, out)
}

func (d *delayed) Read(cancel <-chan struct{}, in *fuse.ReadIn, buf []byte) (fuse.ReadResult, fuse.Status) {
	return d.later().Read(cancel, in, buf)
}

func (d *delayed) Write(cancel <-chan struct{}, in *fuse.WriteIn, data []byte) (uint32, fuse.Status) {
	return d.later().Write(cancel, in, data)
}

func (d *delayed) Lseek(cancel <-chan struct{}, in *fuse.LseekIn, out *fuse.LseekOut) fuse.Status {
	return d.later().Lseek(cancel, in, out)
}

func (d *delayed) CopyFileRange(cancel <-chan struct{}, in *fuse.CopyFileRangeIn) (uint32, fuse.Status) {
	return d.later().CopyFileRange(cancel, in)
}

func (d *delayed) Fsync(cancel <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	return d.later().Fsync(cancel, in)
}

func (d *delayed) Flush(cancel <-chan struct{}, in *fuse.FlushIn) fuse.Status {
	return d.later().Flush(cancel, in)
}

func (d *delayed) SetLk(cancel <-chan struct{}, in *fuse.LkIn) fuse.Status {
	return d.later().SetLk(cancel, in)
}

func (d *delayed) OpenDir(cancel <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	return d.later().OpenDir(cancel, in, out)
}

func (d *delayed) ReadDir(cancel <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	return d.later().ReadDir(cancel, in, out)
}

func (d *delayed) ReadDirPlus(cancel <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	return d.later().ReadDirPlus(cancel, in, out)
}

func (d *delayed) FsyncDir(cancel <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	return d.later().FsyncDir(cancel, in)
}
