package process

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// proc is a process as /proc shows it.
type proc struct {
	pid, parent, group int
	name               string
	state              byte
	threads            int
	beforeExec         bool          // it has run no program of its own since it was forked
	started            uint64        // clock ticks since boot; with pid, it names a process for good
	resident           int64         // bytes
	userCPU, systemCPU time.Duration // with that of the children that it has collected
	ownCPU             time.Duration // both, without those
}

// clockTick is the unit of times in /proc, which is USER_HZ on every architecture that Salvo runs on.
const clockTick = time.Second / 100

// forkedNoExec is the kernel's PF_FORKNOEXEC, among a process's flags.
const forkedNoExec = 0x40

func (p proc) exited() bool { return p.state == 'Z' && p.threads <= 1 }

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// listIDs returns the numbers among a folder's names.
func listIDs(path string) []int {
	dir, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	ids := make([]int, 0, len(names))
	for _, name := range names {
		if name[0] <= '9' {
			if id, err := strconv.Atoi(name); err == nil {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

func allPids() []int { return listIDs("/proc") }

// childrenOf returns the children of a thread, which for the id of a process is its first.
func childrenOf(pid int) (children []int) {
	text, _ := os.ReadFile(procPath(pid, "task/"+strconv.Itoa(pid)+"/children"))
	for field := range strings.FieldsSeq(string(text)) {
		if child, err := strconv.Atoi(field); err == nil {
			children = append(children, child)
		}
	}
	return children
}

// readProc reports false if the process is gone.
func readProc(pid int) (proc, bool) { return readStat(procPath(pid, "stat")) }

func readStat(path string) (proc, bool) {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return proc{}, false
	}
	defer syscall.Close(fd)
	var buf [1024]byte
	n, err := syscall.Read(fd, buf[:])
	if err != nil {
		return proc{}, false
	}
	return parseStat(string(buf[:n]))
}

// parseStat reads the format of /proc/PID/stat, whose second field is a name in
// brackets that may hold anything.
func parseStat(text string) (p proc, ok bool) {
	pid, _, _ := strings.Cut(text, " ")
	end := strings.LastIndexByte(text, ')')
	fields := strings.Fields(text[end+1:])
	if end < 0 || len(fields) < 22 {
		return p, false
	}
	number := func(s string) int {
		n, _ := strconv.Atoi(s)
		return n
	}
	return proc{
		pid: number(pid), name: text[strings.IndexByte(text, '(')+1 : end], state: fields[0][0], parent: number(fields[1]), group: number(fields[2]),
		beforeExec: number(fields[6])&forkedNoExec != 0,
		threads:    number(fields[17]), started: uint64(number(fields[19])), resident: int64(number(fields[21]) * os.Getpagesize()),
		userCPU: time.Duration(number(fields[11])+number(fields[13])) * clockTick, systemCPU: time.Duration(number(fields[12])+number(fields[14])) * clockTick,
		ownCPU: time.Duration(number(fields[11])+number(fields[12])) * clockTick,
	}, true
}

// anyBusy reports whether a thread of one of the processes is running or
// waiting for a disk.
func anyBusy(procs []proc) bool {
	busy := func(p proc) bool { return p.state == 'R' || p.state == 'D' }
	for _, p := range procs {
		if busy(p) {
			return true
		}
		if p.threads > 1 {
			for _, id := range listIDs(procPath(p.pid, "task")) {
				if thread, _ := readStat(procPath(p.pid, "task/"+strconv.Itoa(id)+"/stat")); busy(thread) {
					return true
				}
			}
		}
	}
	return false
}

// sumKilobytes adds up the lines like "Pss: 12 kB" in a file, in bytes.
func sumKilobytes(path, label string) (sum int64, ok bool) {
	text, err := os.ReadFile(path)
	for line := range bytes.Lines(text) {
		if rest, found := bytes.CutPrefix(line, []byte(label)); found {
			n, _ := strconv.ParseInt(string(bytes.Trim(rest, " \tkB\n")), 10, 64)
			sum += n << 10
		}
	}
	return sum, err == nil
}

// isOurs reports whether a process belongs to this user.
func isOurs(pid int) bool {
	var stat syscall.Stat_t
	return syscall.Stat(procPath(pid, ""), &stat) == nil && int(stat.Uid) == os.Geteuid()
}
