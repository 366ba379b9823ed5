package coordinator

import (
	"io"
	"strings"
	"sync"

	"salvo/internal/view/terminal"
	"salvo/internal/wake"
)

// maxUnwritten bounds, in bytes, the messages that wait for a stderr that is blocked.
const maxUnwritten = 4 << 20

// console writes the job's messages and its progress to stderr, on a goroutine of its own. So no part
// of the job waits for a full pipe, a stopped terminal or a slow disk.
type console struct {
	meter *terminal.Meter
	wake  chan struct{}
	done  chan struct{}

	mu     sync.Mutex
	text   strings.Builder
	gauge  *terminal.Gauge
	closed bool
}

func newConsole(stderr io.Writer, env []string) *console {
	c := &console{meter: terminal.NewMeter(stderr, env), wake: make(chan struct{}, 1), done: make(chan struct{})}
	go c.run()
	return c
}

func (c *console) run() {
	defer close(c.done)
	defer c.meter.Close()
	for closed := false; !closed; {
		<-c.wake
		c.mu.Lock()
		text, gauge := c.text.String(), c.gauge
		c.text, c.gauge, closed = strings.Builder{}, nil, c.closed
		c.mu.Unlock()
		if text != "" {
			_, _ = io.WriteString(c.meter, text) // there is nowhere else to say it
		}
		if gauge != nil {
			c.meter.Update(*gauge)
		}
	}
}

func (c *console) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	wake.Up(c.wake)
}

// say adds a line, which may hold users' text.
func (c *console) say(line string) {
	c.update(func() {
		if c.text.Len() > maxUnwritten {
			return
		}
		if c.text.WriteString(terminal.Printable(line) + "\n"); c.text.Len() > maxUnwritten {
			c.text.WriteString("salvo: stderr was blocked, so messages may be missing here\n")
		}
	})
}

func (c *console) show(gauge terminal.Gauge) { c.update(func() { c.gauge = &gauge }) }

// close returns a channel that is closed once all is written.
func (c *console) close() <-chan struct{} {
	c.update(func() { c.closed = true })
	return c.done
}
