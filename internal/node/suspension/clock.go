package suspension

import (
	"sync"
	"time"
)

const (
	// lookEvery is also the most by which a suspension is counted too short. It is never counted too long.
	lookEvery = 250 * time.Millisecond
	// shortestGap is the least time between two looks that a busy node does not explain.
	shortestGap = 3 * lookEvery
)

var clock struct {
	mu      sync.Mutex
	looked  time.Time
	total   time.Duration
	resumed chan struct{} // closed and replaced after each suspension
}

// look notices a gap itself, so a caller that wakes before the timer gets the right answer.
func look() (total time.Duration, resumed <-chan struct{}) {
	clock.mu.Lock()
	defer clock.mu.Unlock()
	now := time.Now()
	if clock.resumed == nil {
		clock.resumed = make(chan struct{})
		time.AfterFunc(lookEvery, keepLooking)
	} else if gap := now.Sub(clock.looked); gap > shortestGap {
		clock.total += gap - lookEvery
		close(clock.resumed)
		clock.resumed = make(chan struct{})
	}
	clock.looked = now
	return clock.total, clock.resumed
}

func keepLooking() {
	look()
	time.AfterFunc(lookEvery, keepLooking)
}

// Total returns for how long this process has been suspended since the package's first use.
func Total() time.Duration {
	total, _ := look()
	return total
}

// Moment is a time that each later suspension puts off. The zero Moment stays zero.
type Moment struct {
	at     time.Time
	before time.Duration // the Total at which it was made
}

// At returns t as a Moment.
func At(t time.Time) Moment {
	if t.IsZero() {
		return Moment{}
	}
	return Moment{t, Total()}
}

// IsZero reports whether m is the zero Moment.
func (m Moment) IsZero() bool { return m.at.IsZero() }

// Time returns the time to which m has been put off so far.
func (m Moment) Time() time.Time {
	if m.IsZero() {
		return time.Time{}
	}
	return m.at.Add(Total() - m.before)
}
