package coordinator

import (
	"context"
	"crypto/rand"
	"os"

	"salvo/internal/input/sweep"
	"salvo/producer/intake"
	"salvo/schema"
)

func (j *job) openSource(folder string) (err error) {
	if folder == "" {
		if folder, err = os.Getwd(); err != nil {
			return err
		}
	}
	if j.source, err = intake.OpenSource(*j.config.Input, folder, j.config.Stdin, j.config.Follow); err != nil {
		return err
	}
	j.source.Optional = j.config.OptionalInput
	j.files = append(j.files, j.source)
	return nil
}

// openInput settles the job's folder and input, where the user gave none.
func (j *job) openInput(context.Context) (err error) {
	config, s := &j.config, &j.settings
	folder, err := os.Getwd()
	if config.Input != nil || s.Folder == "" || config.Script != nil {
		j.input = config.Input
	} else if j.input, err = sweep.DecodeInput(s.Input); err == nil {
		folder, err = j.storedFolder(folder)
	}
	if err != nil {
		return err
	}
	j.enterFolder(folder)
	if s.Input = nil; j.input != nil {
		s.Input = j.input.Encode()
	}
	if s.UID == "" {
		s.UID = rand.Text()[:16]
	}
	switch {
	case config.Input != nil, j.input == nil:
		return nil
	case j.onlyReplays():
		j.warnOfEdit()
		return nil
	case !j.input.Repeatable(s.Folder):
		if s.Unread {
			j.sayf("%s was not read to its end: to run the rest, pipe it into salvo run --job-dir %s; to do without, use salvo close", j.input.Label(), config.Dir)
		}
		return nil
	}
	config.Input = j.input
	if err = j.openSource(s.Folder); err != nil && (!s.Unread || config.Replay != nil) {
		j.sayf("%v: carrying on with the tasks that the job has read", err)
		return nil
	}
	return err
}

// onlyReplays is false for the replay of a job that stopped at a barrier check,
// which goes on past it.
func (j *job) onlyReplays() bool {
	return j.config.Replay != nil && j.before.Cause != schema.AtBarrier
}

// warnOfEdit tells one who replays a mended line that the old text will run.
func (j *job) warnOfEdit() {
	s := j.settings
	if j.input.Sweep != nil || !j.input.Repeatable(s.Folder) || j.movedFrom != "" { // a copy makes every file new
		return
	}
	for _, name := range append([]string{j.input.File}, j.input.Uses(s.Folder).Files...) {
		if info, err := os.Stat(within(s.Folder, name)); err == nil && info.ModTime().After(j.before.Updated) {
			j.sayf("%s has changed since the job ran: a replay runs the old text, and salvo run takes in the edit", sweep.Input{File: name}.Label())
		}
	}
}
