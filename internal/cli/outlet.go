package cli

import (
	"context"
	"sync"
	"time"
)

// outletPatience is how long a command that must be able to stop waits for one write.
const outletPatience = time.Second

// outlet orders the writes to one stream, for a command that catches signals and so would not
// end while a full pipe or a stopped terminal holds it. A nil outlet writes at once.
type outlet struct {
	hurried context.Context // done once the command has been told to stop

	mu   sync.Mutex
	last chan struct{} // closed once all writes have ended
}

func newOutlet(hurried context.Context) *outlet {
	o := &outlet{hurried: hurried, last: make(chan struct{})}
	close(o.last)
	return o
}

// write calls do after all earlier ones. It waits only a moment, and not at all behind another.
func (o *outlet) write(do func()) {
	if o == nil {
		do()
		return
	}
	blocked, done := o.blocked(), make(chan struct{})
	o.mu.Lock()
	earlier := o.last
	o.last = done
	o.mu.Unlock()
	go func() {
		defer close(done)
		<-earlier
		do()
	}()
	if !blocked {
		select {
		case <-done:
		case <-time.After(outletPatience):
		}
	}
}

func (o *outlet) written() <-chan struct{} {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.last
}

func (o *outlet) blocked() bool {
	select {
	case <-o.written():
		return false
	default:
		return true
	}
}

// drain waits until all is written, or the command is told to stop.
func (o *outlet) drain() {
	if o != nil {
		select {
		case <-o.written():
		case <-o.hurried.Done():
		}
	}
}

// useOutlets keeps stdout and stderr from holding up the command, from here on.
func (a *App) useOutlets() {
	if a.hurry == nil {
		var hurried context.Context
		hurried, a.hurry = context.WithCancel(context.Background())
		a.stdout, a.stderr = newOutlet(hurried), newOutlet(hurried)
	}
}
