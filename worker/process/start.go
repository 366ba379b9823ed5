package process

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"salvo/schema"
	"salvo/worker/direct"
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

// start starts the leader. If it cannot, it says why in the outcome.
func (a *attempt) start(ctx context.Context) bool {
	task, s := a.spec.Task, a.slot
	s.env = append(append(s.env[:0], a.spec.Env...), task.Env...)
	var program string
	var err error
	switch task.Shell {
	case "":
		program = "bash"
		if !a.startDirect(ctx) {
			err = a.startBash(task.Command)
		}
	case schema.ShellNone:
		args := strings.FieldsFunc(task.Command, func(r rune) bool { return r == ' ' || r == '\t' })
		if len(args) > 0 {
			program = args[0]
		}
		err = a.startProgram(program, args, nil)
	default:
		program = task.Shell
		if len(task.Command) > maxArgument {
			err = a.startProgram(program, []string{program, scriptPath}, []byte(task.Command))
		} else {
			err = a.startProgram(program, []string{program, "-c", task.Command}, nil)
		}
	}
	if err != nil {
		a.closePipes()
		a.explain(program, err)
	}
	return err == nil
}

// startBash passes --norc because bash may read ~/.bashrc when it finds itself
// under sshd, which would give tasks another environment on some nodes.
func (a *attempt) startBash(command string) error {
	path := a.runner.bash.path
	if len(command) > maxArgument {
		return a.startProgram(path, []string{"bash", "--norc", "-c", evalScript}, []byte(command))
	}
	return a.startProgram(path, []string{"bash", "--norc", "-c", command}, nil)
}

// startProgram starts a program with its output captured and with script, if
// there is one, on descriptor 3.
func (a *attempt) startProgram(name string, args []string, script []byte) error {
	r, s := a.runner, a.slot
	path := name
	if !strings.Contains(name, "/") {
		search, ok := r.env.Lookup("PATH", s.env)
		if !ok {
			search = defaultPath
		}
		if path, ok = direct.Search(name, search, a.dir); !ok {
			return &spawn.Error{Step: spawn.Exec, Errno: unix.ENOENT}
		}
	}
	files := s.files[:3]
	if err := a.connect(files, direct.Unredirected); err != nil {
		return err
	}
	if script != nil {
		file, err := unlinkedFile(r.tempDir, script)
		if err != nil {
			return fmt.Errorf("store a long command: %w", err)
		}
		defer file.Close()
		files = append(files, int(file.Fd()))
	}
	return a.spawn(&spawn.Request{Path: path, Args: args, Env: r.env, Overrides: s.env, Dir: a.dir, Files: files})
}

// connect fills in the task's standard descriptors, making the pipes they need.
func (a *attempt) connect(files []int, wanted direct.Files) (err error) {
	for i, fd := range wanted {
		switch fd {
		case direct.Stdin:
			files[i] = a.runner.null
		case direct.Stdout:
			files[i], err = a.captures[0].open()
		case direct.Stderr:
			files[i], err = a.captures[1].open()
		default:
			files[i] = fd
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *attempt) spawn(r *spawn.Request) error {
	r.Overrides = append(r.Overrides, "PWD="+r.Dir, a.runner.marker+strconv.FormatUint(a.serial, 10))
	r.CPUs = a.spec.CPUs
	a.outcome.Start = time.Now()
	if err := a.slot.starter.Start(r); err != nil {
		return err
	}
	a.slot.env = r.Overrides[:0] // for its capacity
	a.pid = a.slot.starter.Pid()
	closeFast(&a.captures[0].write)
	closeFast(&a.captures[1].write)
	return nil
}

// explain turns a failure to start program into the outcome, with the exit
// statuses that a shell gives for a program that is missing or cannot run.
func (a *attempt) explain(program string, err error) {
	o := &a.outcome
	o.Start = time.Now()
	var failed *spawn.Error
	var onDisk *fs.PathError
	switch {
	case errors.As(err, &onDisk) && errors.Is(err, unix.ENOSPC):
		o.Err = err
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
