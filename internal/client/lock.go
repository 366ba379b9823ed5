package client

import (
	"errors"

	"salvo/internal/store/jobdir"
)

// lockUnlessLive takes the lock of a job that was not live a moment ago. It returns no lock and no
// error if a coordinator has got there first, and can now be asked. One that has died again meanwhile
// is no obstacle. One that keeps the lock and is not seen as live, as by a wrong clock, is an error.
func lockUnlessLive(lock func() (*jobdir.Lock, error), live func() bool) (*jobdir.Lock, error) {
	for last := (jobdir.BusyError{}); ; {
		held, err := lock()
		busy, isBusy := errors.AsType[*jobdir.BusyError](err)
		switch {
		case isBusy && live():
			return nil, nil
		case !isBusy || *busy == last:
			return held, err
		}
		last = *busy
	}
}
