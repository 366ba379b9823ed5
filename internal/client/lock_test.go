package client

import (
	"testing"

	"salvo/internal/store/jobdir"
)

func TestACoordinatorThatDiesJustAfterItWasMetIsNoObstacle(t *testing.T) {
	for name, c := range map[string]struct {
		holders       []int // at each try; after the last the lock is free
		live          bool
		locks, failed bool
	}{
		"two die in a row": {holders: []int{7, 8}, locks: true},
		"it lives":         {holders: []int{7}, live: true},
		"it stays unseen":  {holders: []int{7, 7}, failed: true},
	} {
		lock, err := lockUnlessLive(func() (*jobdir.Lock, error) {
			if len(c.holders) == 0 {
				return &jobdir.Lock{}, nil
			}
			defer func() { c.holders = c.holders[1:] }()
			return nil, &jobdir.BusyError{PID: c.holders[0]}
		}, func() bool { return c.live })
		if (lock != nil) != c.locks || (err != nil) != c.failed {
			t.Errorf("%s: got %v, %v", name, lock, err)
		}
	}
}
