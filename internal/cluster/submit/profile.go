package submit

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"salvo/internal/cluster/scheduler"
	"salvo/internal/units"
)

const maxProfileSize = 1 << 20

// Profile is what a site's file says. Its zero value has no defaults and no limits.
type Profile struct {
	Path string `toml:"-"`

	Scheduler           string   `toml:"scheduler"`
	SchedulerArgs       []string `toml:"scheduler_args"`
	ParallelEnvironment string   `toml:"parallel_environment"`
	MemoryResource      string   `toml:"memory_resource"`
	TimeAttribute       string   `toml:"time_attribute"`
	// MemoryFromQueue says that a job has its queue's memory and must not ask for any.
	MemoryFromQueue bool `toml:"memory_from_queue"`

	Defaults Defaults `toml:"defaults"`
	Queues   []Queue  `toml:"queue"`
}

// Defaults stand in for the flags of submit that a user leaves out.
type Defaults struct {
	Nodes         uint16   `toml:"nodes"`
	CoresPerNode  uint16   `toml:"cores_per_node"`
	MemoryPerNode Size     `toml:"memory_per_node"`
	Time          Duration `toml:"time"`
	Queue         string   `toml:"queue"`
}

// Queue is one queue's limits, each for a whole batch job. Zero is no limit.
type Queue struct {
	Name            string   `toml:"name"`
	MinCores        uint32   `toml:"min_cores"`
	MaxCores        uint32   `toml:"max_cores"`
	MaxCoresPerNode uint32   `toml:"max_cores_per_node"`
	MinNodes        uint32   `toml:"min_nodes"`
	MaxNodes        uint32   `toml:"max_nodes"`
	MaxMemory       Size     `toml:"max_memory"`
	MaxTime         Duration `toml:"max_time"`
	MaxJobs         uint32   `toml:"max_jobs"` // of one user at once

	Routes      []string `toml:"routes"`      // a job goes on to the first of these that takes it
	RouteOnly   bool     `toml:"route_only"`  // users cannot submit to it
	Interactive bool     `toml:"interactive"` // it takes no batch jobs
}

// Size is a number of bytes, written as in a flag. It is a struct so that a
// bare TOML number is read as text too, and refused for having no unit.
type Size struct{ Bytes int64 }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) (err error) {
	s.Bytes, err = units.ParseSize(string(text))
	return err
}

// Duration is a span of time, written as for --time.
type Duration struct{ time.Duration }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	d.Duration, err = units.ParseBatchTime(string(text))
	return err
}

// FindProfile loads the profile at path, or else the first there is of $SALVO_SITE,
// the user's and the installation's. program is this executable. With none, or
// for the path "none", it returns the zero Profile.
func FindProfile(path string, env scheduler.Environ, program string) (*Profile, error) {
	if path == "" {
		path = env.Get("SALVO_SITE")
	}
	if path == "none" {
		return &Profile{}, nil
	}
	if path != "" {
		return LoadProfile(path)
	}
	user := env.Get("XDG_CONFIG_HOME")
	if user == "" {
		user = filepath.Join(env.Get("HOME"), ".config")
	}
	for _, folder := range []string{user, filepath.Join(program, "..", "..", "etc"), "/etc"} {
		if !filepath.IsAbs(folder) {
			continue
		}
		if p, err := LoadProfile(filepath.Join(folder, "salvo", "site.toml")); !errors.Is(err, fs.ErrNotExist) {
			return p, err
		}
	}
	return &Profile{}, nil
}

// LoadProfile reads and checks the profile at path.
func LoadProfile(path string) (*Profile, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the site profile: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxProfileSize+1))
	if err != nil {
		return nil, fmt.Errorf("read the site profile: %w", err)
	}
	if len(text) > maxProfileSize {
		return nil, fmt.Errorf("%s is no site profile: it is over %s", path, units.FormatSize(maxProfileSize))
	}
	p := &Profile{Path: path}
	if err := toml.NewDecoder(strings.NewReader(string(text))).DisallowUnknownFields().Decode(p); err != nil {
		return nil, locate(path, string(text), err)
	}
	if err := p.check(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return p, nil
}

var bareNumber = regexp.MustCompile(`(?m)^[^#\n]*(max_memory|memory_per_node|time)\s*=\s*[\d+-]`)

// locate puts the file and line before a decoding error.
func locate(path, text string, err error) error {
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		var all []error
		for _, e := range unknown.Errors {
			line, _ := e.Position()
			all = append(all, fmt.Errorf("%s:%d: unknown key %q", path, line, strings.Join(e.Key(), ".")))
		}
		return errors.Join(all...)
	}
	if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := bad.Position()
		return fmt.Errorf("%s:%d: %s", path, line, strings.TrimPrefix(bad.Error(), "toml: "))
	}
	if at := bareNumber.FindStringIndex(text); at != nil { // the one error that comes with no position
		return fmt.Errorf("%s:%d: %w", path, strings.Count(text[:at[1]], "\n")+1, err)
	}
	return fmt.Errorf("%s: %w", path, err)
}

func (p *Profile) check() (err error) {
	if p.Scheduler != "" {
		if p.Scheduler, err = scheduler.Canonical(p.Scheduler); err != nil {
			return err
		}
	}
	for i, q := range p.Queues {
		switch {
		case q.Name == "":
			return fmt.Errorf("queue %d has no name", i+1)
		case p.queue(q.Name) != &p.Queues[i]:
			return fmt.Errorf("two queues are called %q", q.Name)
		case q.MaxCores > 0 && q.MinCores > q.MaxCores, q.MaxNodes > 0 && q.MinNodes > q.MaxNodes:
			return fmt.Errorf("queue %q has a minimum above its maximum", q.Name)
		}
		for _, name := range q.Routes {
			if to := p.queue(name); to == nil {
				return fmt.Errorf("queue %q routes to %q, which is not defined", q.Name, name)
			} else if len(to.Routes) > 0 {
				return fmt.Errorf("queue %q routes to %q, which routes again: list the final queues", q.Name, name)
			}
		}
	}
	if name := p.Defaults.Queue; name != "" && len(p.Queues) > 0 && p.queue(name) == nil {
		return fmt.Errorf("the default queue %q is not defined", name)
	}
	return nil
}

func (p *Profile) queue(name string) *Queue {
	if i := slices.IndexFunc(p.Queues, func(q Queue) bool { return q.Name == name }); i >= 0 {
		return &p.Queues[i]
	}
	return nil
}
