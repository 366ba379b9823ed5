package submit

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"salvo/internal/store/jobdir"
)

// renewGrantEvery bounds what a worker job that is killed leaves unrecorded.
const renewGrantEvery = 30 * time.Second

// Grant is what one run of a worker job has had of the cluster so far.
//
// Each is an empty file whose name holds the fields. Appends from many nodes would overwrite
// each other on NFS, and this way one listing reads thousands.
type Grant struct {
	Key   string // of the run; letters, digits and dashes
	Cores int
	Time  time.Duration
	Told  time.Time
	Open  bool // the worker job still ran when it last told, and may have gone on for renewGrantEvery
}

// CoreSeconds returns the size of the grant.
func (g Grant) CoreSeconds() float64 { return float64(g.Cores) * g.Time.Seconds() }

// mostCoreSeconds is CoreSeconds with all that a worker job which has ended may have left unrecorded.
func (g Grant) mostCoreSeconds() float64 {
	if g.Open {
		g.Time += renewGrantEvery
	}
	return g.CoreSeconds()
}

func (g Grant) name() string {
	return fmt.Sprintf("%s_%d_%d_%d_%t", g.Key, g.Cores, g.Time.Milliseconds(), g.Told.UnixMilli(), g.Open)
}

// Grants returns the grants of the job in dir, by key.
func Grants(dir string) (map[string]Grant, error) {
	files, err := os.ReadDir(filepath.Join(dir, jobdir.GrantsFolder))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	grants := map[string]Grant{}
	for _, file := range files {
		var g Grant
		var told int64
		if _, err := fmt.Sscan(strings.ReplaceAll(file.Name(), "_", " "), &g.Key, &g.Cores, &g.Time, &told, &g.Open); err != nil {
			continue
		}
		// A listing may show a file that is being renamed under both names.
		if g.Time, g.Told = g.Time*time.Millisecond, time.UnixMilli(told); g.Time >= grants[g.Key].Time {
			grants[g.Key] = g
		}
	}
	return grants, err
}

// SumOfGrants returns how many worker jobs have started for the job in dir, and their core-seconds. It is
// for showing, so what cannot be read counts as none.
func SumOfGrants(dir string) (jobs int, coreSeconds float64) {
	grants, _ := Grants(dir)
	for _, grant := range grants {
		if grant.Open {
			grant.Time += min(max(time.Since(grant.Told), 0), renewGrantEvery)
		}
		coreSeconds += grant.CoreSeconds()
	}
	return len(grants), coreSeconds
}

// KeepGrant records, until end is called, that a worker job has held so many cores since a time.
// job is as jobdir.Open takes it, and need not exist yet.
func KeepGrant(job, key string, cores int, since time.Time) (end func()) {
	last := ""
	// A write that fails is made up for by the next.
	write := func(open bool) {
		dir, err := jobdir.Open(job)
		if err != nil {
			return
		}
		folder := filepath.Join(dir.Path, jobdir.GrantsFolder)
		path := filepath.Join(folder, Grant{key, cores, time.Since(since), time.Now(), open}.name())
		if last == "" {
			if _ = os.Mkdir(folder, 0o777); os.WriteFile(path, nil, 0o666) == nil {
				last = path
			}
		} else if os.Rename(last, path) == nil { // it is gone if --fresh has moved it aside with its job
			last = path
		}
	}
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			write(true)
			select {
			case <-time.After(renewGrantEvery):
			case <-stop:
				write(false)
				return
			}
		}
	}()
	return func() {
		close(stop)
		select {
		case <-stopped:
		case <-time.After(5 * time.Second): // a stalled file server must not keep the nodes
		}
	}
}

func newKey() string { return rand.Text()[:10] }
