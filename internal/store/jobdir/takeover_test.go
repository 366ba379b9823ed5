package jobdir

import (
	"testing"
	"time"
)

func TestOfRunsThatFindADeadHolderAtOnceOneWins(t *testing.T) {
	withAndWithoutFlock(t, func(t *testing.T, d *Dir) {
		for range 3 {
			leaveOwner(t, d, onAnotherNode(time.Now().Add(-time.Hour)))
			race(t, d)
		}
	})
}
