package jobdir

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const listACLWithin = 30 * time.Second

// CheckPrivate fails if other users could read the access file in spite of its mode. On AFS
// only a folder's access list decides that.
func (d *Dir) CheckPrivate(ctx context.Context) error {
	if !onAFS(d.Path) {
		return nil
	}
	const danger = "is on AFS, where whoever may read the folder could run commands as you"
	me, err := user.Current()
	if err != nil {
		return fmt.Errorf("%s %s, and your user name is unknown (%w): choose another with --job-dir", d.Path, danger, err)
	}
	readers, err := afsReaders(ctx, d.Path)
	if err != nil {
		return fmt.Errorf("%s %s, and fs listacl failed (%w): choose another with --job-dir", d.Path, danger, err)
	}
	// Administrators can give themselves any right, whatever the list says.
	readers = slices.DeleteFunc(readers, func(name string) bool { return name == me.Username || name == "system:administrators" })
	if len(readers) == 0 {
		return nil
	}
	return fmt.Errorf("%s %s, as %s may. Choose another with --job-dir, or make it private: fs setacl -dir '%s' -acl %s all -clear",
		d.Path, danger, strings.Join(readers, ", "), strings.ReplaceAll(d.Path, "'", `'\''`), me.Username)
}

// afsReaders returns the users and groups that may read a folder's files, or may grant themselves that.
func afsReaders(ctx context.Context, folder string) (readers []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, listACLWithin)
	defer cancel()
	listing, err := exec.CommandContext(ctx, "fs", "listacl", "-path", folder).Output()
	if err != nil {
		return nil, err
	}
	_, granted, found := strings.Cut(string(listing), "\nNormal rights:\n")
	if !found {
		return nil, fmt.Errorf("it printed %q", listing)
	}
	granted, _, _ = strings.Cut(granted, "Negative rights:")
	for line := range strings.Lines(granted) {
		if entry := strings.Fields(line); len(entry) > 1 && strings.ContainsAny(entry[len(entry)-1], "ra") {
			readers = append(readers, strings.Join(entry[:len(entry)-1], " "))
		}
	}
	return readers, nil
}

// onAFS looks up the mount that holds path, as proc_pid_mountinfo(5) describes it.
func onAFS(path string) bool {
	mounts, _ := os.ReadFile("/proc/self/mountinfo")
	for line := range strings.Lines(string(mounts)) {
		mount, origin, _ := strings.Cut(line, " - ")
		// The FUSE client of OpenAFS has no type of its own, and gives AFS as its source.
		if kind, source, _ := strings.Cut(origin, " "); kind != "afs" && kind != "auristorfs" && !strings.HasPrefix(source, "AFS ") {
			continue
		}
		var stat unix.Stat_t
		fields := strings.Fields(mount)
		if len(fields) > 2 && unix.Stat(path, &stat) == nil && fields[2] == fmt.Sprintf("%d:%d", unix.Major(stat.Dev), unix.Minor(stat.Dev)) {
			return true
		}
	}
	return false
}
