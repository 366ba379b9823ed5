package intake

import (
	"errors"
	"sync"

	"salvo/internal/store/jobdir"
	"salvo/internal/store/tally"
)

var errSealed = errors.New("the job is ending")

func unlessSealed(err error) error {
	if errors.Is(err, errSealed) {
		return nil
	}
	return err
}

func (in *Intake) startWriter() {
	go func() {
		for work := range in.writes {
			work()
		}
	}()
	in.stop = sync.OnceFunc(func() {
		in.writing.Wait()
		close(in.writes)
	})
}

// write has the writer do some work, and waits for it. The job is not over while any is
// pending, and none is taken once the intake is sealed.
func (in *Intake) write(work func() error) error {
	in.mu.Lock()
	if in.sealed {
		in.mu.Unlock()
		return errSealed
	}
	in.pending++
	in.writing.Add(1)
	in.mu.Unlock()
	defer in.writing.Done()

	result := make(chan error)
	in.writes <- func() { result <- work() }
	err := <-result
	in.update(func() { in.pending-- })
	return err
}

// change saves an edited copy of the settings, which takes effect only if that succeeds. Only the
// writer may call it.
func (in *Intake) change(edit func(*jobdir.Settings)) error {
	settings := in.settings.Load().Clone()
	edit(settings)
	// They name tasks, whose ids must not be given anew after a power cut.
	if err := in.config.Journal.Sync(); err != nil {
		return err
	}
	if err := in.config.Dir.SaveSettings(*settings); err != nil {
		return err
	}
	in.settings.Store(settings)
	in.config.Tally(func(t *tally.Tally) { t.SetScope(settings.Scope()) })
	return nil
}
