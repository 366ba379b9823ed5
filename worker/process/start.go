package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"salvo/schema"
	"salvo/worker/spawn"
)

const (
	// maxArgument is the longest argument that Linux takes.
	maxArgument = 128<<10 - 1
	// A longer command reaches its shell as a file on descriptor 3.
	scriptPath = "/dev/fd/3"
	evalScript = `eval "$(<` + scriptPath + `)" 3<&-`

	defaultPath = "/usr/local/bin:/usr/bin:/bin"
)

// run starts the task and follows it to its end. If it cannot start, the outcome
// says why.
func (a *attempt) run(ctx context.Context) {
	task := a.spec.Task
	program, err := task.Shell, error(nil)
	switch task.Shell {
	case "":
		program = "bash"
		if a.spec.Attachment != nil || !a.runDirect(ctx) {
			err = a.runLine(ctx)
		}
	case schema.ShellNone:
		args := strings.FieldsFunc(task.Command, func(r rune) bool { return r == ' ' || r == '\t' })
		if program = ""; len(args) > 0 {
			program = args[0]
		}
		err = a.execute(ctx, a.request(program, args...), "")
	default:
		a.script = newScript(task.Command, program, false)
		r, script := a.request(program, program), ""
		if a.runner.pipefail && slices.Contains(pipefailShells, filepath.Base(program)) {
			r.Args = append(r.Args, "-o", "pipefail")
		}
		if len(a.script.text) > maxArgument {
			r.Args, script = append(r.Args, scriptPath), a.script.text
		} else {
			r.Args = append(r.Args, "-c", a.script.text)
		}
		err = a.execute(ctx, r, script)
	}
	if err != nil {
		a.explain(program, err)
	}
}

// request returns how to start a program in the task's folder and environment. A
// name with no slash is looked for in the task's PATH.
func (a *attempt) request(program string, args ...string) *spawn.Request {
	r := &spawn.Request{
		Program: spawn.Program{Paths: []string{program}, Args: args, Env: a.runner.env, Overrides: slices.Concat(a.spec.Env, a.spec.Task.Env)},
		Dirs:    []string{a.dir}, CPUs: a.spec.CPUs,
	}
	if !strings.Contains(program, "/") {
		search, ok := r.Env.Lookup("PATH", r.Overrides)
		if !ok {
			search = defaultPath
		}
		r.Paths, r.Search = pathsOf(program, search, a.dir), true
	}
	return r
}

// pathsOf lists where execvp would look for a program from the folder dir.
func pathsOf(program, search, dir string) (paths []string) {
	for entry := range strings.SplitSeq(search, ":") {
		if !filepath.IsAbs(entry) {
			entry = dir + "/" + entry
		}
		paths = append(paths, strings.TrimSuffix(entry, "/")+"/"+program)
	}
	return paths
}

// execute starts a leader and follows it to its end. After an error the program
// has not run, and another may be tried.
func (a *attempt) execute(ctx context.Context, r *spawn.Request, script string) error {
	if a.overBeforeStart(ctx) {
		return nil
	}
	defer a.closePipes()
	if err := a.startLeader(r, script); err != nil {
		return err
	}
	return a.supervise(ctx)
}

// startLeader starts a process with its output captured and with script, if there
// is one, on descriptor 3.
func (a *attempt) startLeader(r *spawn.Request, script string) error {
	r.Files = []int{a.runner.null}
	for i := range a.captures {
		if a.spec.Attachment != nil {
			r.Files = a.spec.Attachment.Files
			break
		}
		end, err := a.captures[i].open()
		if err != nil {
			return err
		}
		defer closeFD(&a.captures[i].write)
		r.Files = append(r.Files, end)
	}
	if script != "" {
		file, err := memoryFile(script)
		if err != nil {
			return fmt.Errorf("store a long command: %w", err)
		}
		defer file.Close()
		r.Files = append(r.Files, int(file.Fd()))
	}
	r.Overrides = append(r.Overrides, "PWD="+r.Dirs[len(r.Dirs)-1], a.marker())
	if err := a.slot.starter.Start(r); err != nil {
		return err
	}
	if a.pid = a.slot.starter.Pid(); a.spec.Attachment != nil {
		a.spec.Attachment.pid.Store(int32(a.pid))
	}
	return nil
}

// marker returns the variable by which the attempt's processes are recognised.
func (a *attempt) marker() string { return a.runner.marker + strconv.FormatUint(a.serial, 10) }

// memoryFile returns a file that lies on no file system, and so cannot stall.
func memoryFile(content string) (*os.File, error) {
	fd, err := unix.MemfdCreate("salvo", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "memory")
	if _, err := file.WriteAt([]byte(content), 0); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// explain turns a failure to start program into the outcome, with the exit
// statuses that a shell gives for a program that is missing or cannot run.
func (a *attempt) explain(program string, err error) {
	o := &a.outcome
	var failed *spawn.Error
	switch {
	case crowded(err) != nil:
		o.Err = crowded(err)
	case !errors.As(err, &failed), failed.Step == spawn.Prepare:
		o.Err = fmt.Errorf("start a task: %w", err)
	case failed.Step == spawn.Pin:
		o.Reason = fmt.Sprintf("cannot pin to CPUs %v: %v", a.spec.CPUs, failed.Errno)
	case failed.Step == spawn.Chdir && failed.Errno == unix.ENOENT:
		o.Reason = "no such folder: " + a.folderName()
	case failed.Step == spawn.Chdir:
		o.Reason = fmt.Sprintf("cannot enter folder %s: %v", a.folderName(), failed.Errno)
	case failed.Errno == unix.ENOENT:
		o.Exit, o.Reason = 127, "no such program: "+program
	default:
		o.Exit, o.Reason = 126, fmt.Sprintf("cannot run %s: %v", program, failed.Errno)
	}
}

func (a *attempt) folderName() string {
	if a.spec.Task.Dir != "" {
		return a.spec.Task.Dir
	}
	return a.dir
}
