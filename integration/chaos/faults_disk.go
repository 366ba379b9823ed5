package main

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"salvo/integration/harness"
)

const noSpace = "no space left on device"

// fill takes all room on a disk, and what is freed later, until stop holds.
// The disk stays full until the call of empty.
func fill(disk string, stop func() bool) (empty func()) {
	resize := func(pages uint64) error {
		return syscall.Mount("", disk, "", syscall.MS_REMOUNT, "nr_blocks="+strconv.FormatUint(pages, 10))
	}
	var before syscall.Statfs_t
	try(syscall.Statfs(disk, &before))
	harness.Await(func() bool {
		var now syscall.Statfs_t
		try(syscall.Statfs(disk, &now))
		if err := resize(now.Blocks - now.Bfree); err != nil {
			if !errors.Is(err, syscall.EINVAL) { // more is in use by now
				panic(err)
			}
			return false
		}
		return stop()
	})
	return func() { try(resize(before.Blocks)) }
}

// fillUnderCoordinator expects the job to stop and to name the disk. Sometimes
// it then starts the job before there is room.
func (r *round) fillUnderCoordinator(disk string) bool {
	if !r.up {
		return false
	}
	defer fill(disk, r.coordinator.ended)()
	if !r.coordinator.ended() {
		r.mishapf("%s did not stop on a full disk", r.coordinator.messages)
		r.dumpStacks()
		return true
	}
	if !r.awaitStop(must(filepath.Abs(r.asSeen(disk))) + "/") {
		return false
	}
	// A job that places its store itself would turn to /tmp, which is not the round's own.
	if r.dice.IntN(2) == 0 && (disk == jobDisk || r.medium != onServer) {
		if r.coordinator = r.startCoordinator(); r.coordinator.endsWithin(workerTimeout) && r.coordinator.code() > 1 {
			r.expect(r.coordinator, r.asSeen(disk)+"/", 2, 3)
		}
		r.killCoordinator()
	}
	return true
}

func (r *round) fillScratch() bool {
	if _, found := r.pickNode(); !found {
		return false
	}
	until := time.Now().Add(r.outage())
	fill(scratchDisk, func() bool { return time.Now().After(until) })()
	return true
}

// findStore returns the store's top folder, or "". It is under --store, in the node's temporary folder, or in the job directory.
func findStore() string {
	for _, pattern := range []string{storeDisk + "/salvo-*", storeDisk + "/.salvo-store-*", jobDir + "/checkpoint"} {
		if found := must(filepath.Glob(pattern)); len(found) > 0 {
			return found[0]
		}
	}
	return ""
}

func diskOfStore() string {
	if strings.HasPrefix(findStore(), storeDisk) {
		return storeDisk
	}
	return jobDisk
}

// storeFiles returns the files of the store that are not empty, and its top folder.
func storeFiles() (files []string, top string) {
	if top = findStore(); top != "" {
		try(filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() && sizeOf(path) > 0 {
				files = append(files, path)
			}
			return err
		}))
	}
	return files, top
}

func sizeOf(path string) int64 { return must(os.Stat(path)).Size() }

// deleteStore takes it from a dead coordinator, or from under a live one, which must stop.
func (r *round) deleteStore() bool {
	live := r.up && r.dice.IntN(2) == 0
	if live {
		freezeFully(r.coordinator.Process.Pid)
	} else {
		r.killCoordinator()
	}
	files, top := storeFiles()
	if try(os.RemoveAll(top)); live {
		r.coordinator.signal(syscall.SIGCONT)
		return r.awaitStop(r.asSeen(top))
	}
	return len(files) > 0
}

// rollStoreBack loses the store's last changes, as a power cut may. Results that
// were logged and acknowledged are then in it again.
func (r *round) rollStoreBack() bool {
	if !r.up {
		return false
	}
	freezeFully(r.coordinator.Process.Pid)
	files, _ := storeFiles()
	held := map[string]*os.File{}
	for _, path := range files {
		held[path] = must(os.Open(path)) // it takes more messages before the server removes it
		defer held[path].Close()
	}
	r.coordinator.signal(syscall.SIGCONT)
	for range 3 {
		if !r.awaitProgress() {
			return false
		}
	}
	r.killEverything()
	files, _ = storeFiles()
	for _, path := range files {
		try(os.Remove(path))
	}
	for path, file := range held {
		try(os.MkdirAll(filepath.Dir(path), 0o700))
		try(os.WriteFile(path, must(io.ReadAll(file)), 0o600))
	}
	return true
}

func (r *round) truncateStore() (hit bool) {
	r.killCoordinator()
	files, _ := storeFiles()
	for _, path := range files {
		if strings.HasSuffix(path, ".blk") || r.dice.IntN(4) == 0 {
			try(os.Truncate(path, r.dice.Int64N(sizeOf(path))))
			hit = true
		}
	}
	return hit
}

// tearLog does what a power cut or a bad disk can: it cuts the log's end off, or
// zeroes a stretch of it. It never empties the log, which a start would refuse.
func (r *round) tearLog() bool {
	r.killEverything()
	text, before := must(os.ReadFile(taskLog)), readRows()
	body := text[strings.IndexByte(string(text), '\n')+1:]
	if len(body) < 2 {
		return false
	}
	size := 1 + r.dice.IntN(min(len(body)-1, 8192))
	if r.dice.IntN(2) == 0 {
		try(os.Truncate(taskLog, int64(len(text)-size)))
	} else {
		// It is written in place, or an add that starts meanwhile would find the log empty.
		clear(body[r.dice.IntN(len(body)-size+1):][:size])
		log := must(os.OpenFile(taskLog, os.O_WRONLY, 0))
		must(log.Write(text))
		try(log.Close())
	}
	syncDisk()
	spared := map[string]bool{}
	for _, row := range readRows() {
		spared[row.line] = true
	}
	r.noteTorn(before, func(row row) bool { return !spared[row.line] })
	return true
}

func (r *round) truncateOutput() bool {
	r.killEverything()
	size := sizeOf(outputPack)
	if size < 2 { // a start would refuse an emptied pack
		return false
	}
	size -= 1 + r.dice.Int64N(min(size-1, 50_000))
	try(os.Truncate(outputPack, size))
	syncDisk()
	r.noteTorn(readRows(), func(row row) bool { return int64(row.outputEnd()) > size })
	return true
}

func (r *round) noteTorn(rows []row, torn func(row) bool) {
	r.record(func(a *account) {
		for _, row := range rows {
			if torn(row) {
				a.Torn[row.line] = true
				if name := row.Row["name"]; row.final() && a.Unsettled[name].IsZero() {
					a.Unsettled[name] = time.Now()
				}
			}
		}
	})
}
