package coordinator

import (
	"context"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/input/taskfile"
	"salvo/internal/store/jobdir"
	"salvo/internal/store/query"
	"salvo/internal/store/tally"
	"salvo/schema"
)

// checkChanges refuses a start that would pass off the job's results as those of other
// work. It then records what this start gives its tasks.
func (j *job) checkChanges(ctx context.Context) error {
	config := &j.config
	past, err := config.pastEnvironment(j.dir, j.settings)
	if err != nil {
		return err
	}
	now := config.environment()
	if config.Replay != nil { // its flags are a mend for its own tasks, and are not kept
		now.Given, now.Options = past.Given, past.Options
		for _, entry := range config.Defaults.Env {
			if name, _, _ := strings.Cut(entry, "="); past.Variables != nil {
				now.Variables[name] = past.Variables[name]
			}
		}
	}
	var ended, kept *roaring.Bitmap // kept are those whose results are to stand
	j.collector.Tally(func(t *tally.Tally) {
		if ended = t.DoneIDs(); j.settings.Removed != nil {
			ended.AndNot(j.settings.Removed)
		}
		if kept = ended; config.Replay != nil {
			kept = roaring.AndNot(ended, t.FailedIDs())
		}
	})
	if request := config.Replay; request != nil && request.Force {
		forced, err := query.New(j.dir.Files()).IDs(ctx, j.settings.Scope(), request.Filter)
		if err != nil {
			return err
		}
		kept.AndNot(forced)
	}
	if !ended.IsEmpty() && !config.KeepResults {
		variables, err := j.changedVariables(past, now, ended, kept)
		if err != nil {
			return err
		}
		if err := config.refuseChanges(j.left, slices.Concat(differing(past.Options, now.Options), variables)); err != nil {
			return err
		}
		if err := j.checkValues(ctx, kept); err != nil {
			return err
		}
	}
	j.recordChanges(past, now)
	return nil
}

// recordChanges keeps the flags of this start, and begins to save what it gives its tasks.
func (j *job) recordChanges(past, now jobdir.Environment) {
	flags := map[string][]string{}
	if j.config.Replay != nil {
		maps.Copy(flags, j.settings.Flags)
	}
	maps.Copy(flags, j.config.Flags)
	if _, given := flags["env"]; given { // other users may be able to read the settings
		flags["env"] = nil
	}
	j.settings.Flags = flags
	if !reflect.DeepEqual(past, now) {
		j.background.Go(func() error { return j.dir.SaveEnvironment(now) })
	}
}

// refuseChanges returns the error for a job that has results from the folder left, if
// that is not "", or from other values of some flags or variables.
func (c *Config) refuseChanges(left string, names []string) error {
	var causes []string
	if left != "" {
		causes = append(causes, "in another folder, "+left)
	}
	if len(names) > 0 {
		causes = append(causes, "with another value of "+strings.Join(names, ", "))
	}
	if causes == nil {
		return nil
	}
	return fmt.Errorf("%s has results of tasks that ran %s. Put that back as it was; or start over with salvo run --fresh, "+
		"or beside it with another --job-dir; or give --keep-results to carry on all the same", c.Dir, strings.Join(causes, ", and "))
}

// changedVariables returns, each with its $, the variables that have changed and that
// the setup or a task which has ended names. A task that is not kept may have failed
// for want of a variable, so it is no change to give it one.
func (j *job) changedVariables(past, now jobdir.Environment, ended, kept *roaring.Bitmap) (names []string, err error) {
	if past.Variables == nil {
		return nil, nil
	}
	changed := map[string]bool{}
	for _, name := range differing(past.Variables, now.Variables) {
		changed[name] = true
	}
	look := func(text string, defaults schema.Task, isKept bool) {
		wanted := func(name string) bool { return changed[name] && (isKept || past.Variables[name] != jobdir.Digest{}) }
		for _, name := range taskfile.Variables(text, defaults, wanted) {
			delete(changed, name)
			names = append(names, "$"+name)
		}
	}
	look(j.config.Terms.Setup, schema.Task{}, !kept.IsEmpty())
	if len(changed) > 0 {
		err = j.eachLine(ended, func(id uint32, line schema.Line) error {
			if strings.ContainsAny(line.Text, "$(") {
				look(line.Text, j.config.Defaults, kept.Contains(id))
			}
			return nil
		})
	}
	return names, err
}

// eachLine reads some tasks from the journal.
func (j *job) eachLine(tasks *roaring.Bitmap, visit func(id uint32, line schema.Line) error) (err error) {
	fetcher, all, page := j.journal.Fetcher(), tasks.ManyIterator(), make([]uint32, 4096)
	var lines []schema.Line
	for n := all.NextMany(page); n > 0; n = all.NextMany(page) {
		for ids := page[:n]; len(ids) > 0; ids = ids[len(lines):] {
			if lines, err = fetcher.Fetch(lines[:0], ids); err != nil {
				return err
			}
			for i, line := range lines {
				if err := visit(ids[i], line); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// CheckSubmission refuses at once what a start in a batch job would refuse for its flags or
// its folder. The variables of that start are not known yet.
func CheckSubmission(config Config) error {
	dir, err := jobdir.Open(config.Dir)
	if err != nil || config.Fresh || config.KeepResults {
		return nil // there is no job yet, or the submission tells what is wrong with it
	}
	settings, err := dir.Settings()
	if err != nil {
		return err
	}
	past, err := config.pastEnvironment(dir, settings)
	if err != nil {
		return err
	}
	here, err := os.Getwd()
	if err != nil {
		return err
	}
	refusal := config.refuseChanges(folderLeft(settings, dir, here), differing(past.Options, config.environment().Options))
	if refusal == nil {
		return nil
	}
	if rows, err := tally.Load(dir.Files(), settings.Scope()); err != nil || rows.Counts().Done == 0 {
		return err
	}
	return refusal
}
