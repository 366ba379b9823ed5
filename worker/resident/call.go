package resident

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"salvo/internal/node/suspension"
	"salvo/internal/units"
	"salvo/schema"
	"salvo/worker/process"
)

const (
	// quickTime is the time within which a reply is worth a thread's waiting for it.
	quickTime = 8 * time.Millisecond
	// startTime is how long past its maxtime a task waits for a new program to read its line.
	startTime = time.Minute
	// A program that has not replied is looked at after firstLook, and then after each further
	// quarter of the time so far, up to maxLookGap.
	firstLook  = 20 * time.Millisecond
	maxLookGap = 2 * time.Second
	// silentTime is after how long the user is told of a program that has never replied.
	silentTime = 30 * time.Second
)

// call is one attempt in a program.
type call struct {
	*program
	task    *schema.Task
	reader  reader
	request []byte
	unsent  []byte // the end of request
	fds     []unix.PollFd

	timeoutAt suspension.Moment
	lookAt    time.Time
	starting  bool // the program is new, and has not yet been seen to read the line
	stalls    int  // looks in a row that found the program waiting only for another line
	stalled   bool // its stdin was closed for that
	ending    bool // the program has been told to end, and no reply counts any more

	outcome process.Outcome
	unread  bool // the program ended without reading the line
	missed  bool // it did so after earlier tasks, so this one is not to blame and has not run
}

// call runs a task. The result is valid until the next call.
func (p *program) call(ctx context.Context, task *schema.Task, output process.Recorder) *call {
	c := &p.current
	p.lastTag = append(p.lastTag[:0], c.reader.tag...)
	tag := strconv.AppendUint(append(c.request[:0], '@'), task.ID, 10)
	tag = strconv.AppendInt(append(tag, '.'), int64(task.Attempt), 10)
	request, err := task.AppendValues(tag)
	request = append(request, '\n')
	*c = call{
		program: p, task: task, request: request, unsent: request, fds: c.fds, starting: !p.served,
		reader:  reader{tag: request[:len(tag)], lastTag: p.lastTag, output: output, held: c.reader.held[:0], header: c.reader.header[:0]},
		outcome: process.Outcome{Start: time.Now(), Exit: schema.NoExit},
	}
	switch {
	case err != nil:
		c.outcome.Reason = err.Error()
	case ctx.Err() != nil:
		c.outcome.Ended = process.Stopped
	default:
		p.spec.Attachment.Serve(task.ID, p.meter.charged)
		c.await(ctx)
		p.spec.Attachment.Serve(0, 0)
		c.conclude()
	}
	c.reader.finish(&c.outcome)
	return c
}

// await returns once the program has replied or ended.
func (c *call) await(ctx context.Context) {
	if c.setTimeout(c.outcome.Start); c.starting && c.task.MaxTime > 0 {
		c.setTimeout(c.outcome.Start.Add(startTime))
	}
	c.lookAt = c.outcome.Start.Add(firstLook)
	for brief := c.quick; ; {
		c.send()
		c.fds = c.outputs(c.fds[:0])
		if len(c.unsent) > 0 && c.ours[stdin] >= 0 {
			c.fds = append(c.fds, unix.PollFd{Fd: int32(c.ours[stdin]), Events: unix.POLLOUT})
		}
		if brief = brief && c.waiter.Briefly(c.fds); !brief && !c.hasEnded() {
			c.waiter.Wait(ctx, c.fds, units.Earlier(c.lookAt, c.timeoutAt.Time()))
		}
		ended := c.hasEnded() // before the last read, which then finds all that it wrote
		c.receive(ended)
		if ended || c.reader.done && !c.ending && c.reader.fault == "" {
			return
		}
		c.reader.output.Answer(&c.peeks, c.task, c.outcome.Start)
		if c.supervise(ctx); c.ending {
			ctx = context.Background()
		}
	}
}

func (c *call) setTimeout(from time.Time) {
	if c.task.MaxTime > 0 {
		c.timeoutAt = suspension.At(from.Add(c.task.MaxTime))
	}
}

func (c *call) send() {
	if len(c.unsent) == 0 || c.ours[stdin] < 0 {
		return
	}
	n, _ := unix.Write(c.ours[stdin], c.unsent)
	if c.unsent = c.unsent[max(n, 0):]; len(c.unsent) == 0 && c.record.holdsReplies.Load() {
		c.closeInput()
	}
}

// receive reads from the descriptors that are ready, or from all.
func (c *call) receive(all bool) {
	for i, from := range pollOrder {
		// A reply on stdout may be newer than the poll, and so may what was printed before it.
		if !all && c.fds[i].Revents == 0 && (from != stderr || !c.reader.onStdout) {
			continue
		}
		// A pipe holds 16 buffers at most, and a writer that keeps it full must not hold up the limits.
		for range 16 {
			n, _ := unix.Read(c.ours[from], c.buffer)
			if n > 0 {
				c.reader.read(from, c.buffer[:n])
			}
			if n < len(c.buffer) {
				break
			}
		}
	}
	if (c.reader.ready || c.reader.done) && !c.record.speaks.Load() { // a store alone would make the slots contend
		c.record.speaks.Store(true)
	}
}

// supervise holds a program that has not replied to the task's limits.
func (c *call) supervise(ctx context.Context) {
	now := time.Now()
	due := !c.timeoutAt.IsZero() && !now.Before(c.timeoutAt.Time())
	if c.starting && !c.untouched() {
		c.starting, due = false, false
		c.setTimeout(now)
	}
	switch {
	case c.ending:
		c.lookAt = time.Time{}
	case c.reader.fault != "" || c.reader.output.Failed():
		c.stop(process.Exited, c.reader.fault)
	case due && c.starting:
		c.stop(process.TimedOut, "its resident program did not read its line within "+units.FormatTime(c.task.MaxTime+startTime))
	case due:
		c.stop(process.TimedOut, "ran past its maxtime of "+units.FormatTime(c.task.MaxTime)+c.adviceIfSilent())
	case ctx.Err() != nil:
		c.stop(process.Stopped, "")
	case !now.Before(c.lookAt):
		c.look(now)
	}
}

func (c *call) stop(cause process.Cause, reason string) {
	c.outcome.Ended, c.outcome.Reason = cause, reason
	c.ending, c.spent, c.timeoutAt, c.lookAt = true, true, suspension.Moment{}, time.Time{}
	c.terminate()
}

// look closes the stdin of a program that waits for another line though it has not replied to this
// one. It then exits, and with that writes out any reply that it has not flushed.
func (c *call) look(now time.Time) {
	passed := now.Sub(c.outcome.Start)
	c.lookAt = now.Add(min(max(passed/4, firstLook), maxLookGap))
	if c.stalls++; c.spent || c.starting || !process.AwaitsOnly(c.spec.Attachment.Pid(), c.theirs[stdin]) {
		c.stalls = 0
	}
	if c.stalls == enoughStalls {
		c.closeInput()
		c.stalled = true
	}
	if passed > silentTime {
		c.record.noteSilence()
	}
}

// enoughStalls is more than one, since a look does not see all threads at the same moment.
const enoughStalls = 3

const howToReply = `a reply is one line on stdout, flushed: the first field of the task's line, " ok " or " fail ", and any text`

func (c *call) adviceIfSilent() string {
	if c.record.speaks.Load() {
		return ""
	}
	return ", and its resident program has never replied: " + howToReply
}

// conclude completes the outcome, but for its output.
func (c *call) conclude() {
	o := &c.outcome
	o.Elapsed = time.Since(o.Start)
	c.quick = o.Elapsed < quickTime || !c.served
	if c.reader.done && !c.ending && c.reader.fault == "" {
		o.Exit, c.served = c.reader.exit, true
		c.meter.measure(c.program, o)
		if limit := c.task.Memory; limit > 0 && o.MaxRSS > limit { // between two samples
			o.Ended, o.Reason, c.spent = process.OutOfMemory, "used more than its memory of "+units.FormatSize(limit), true
		}
		return
	}
	c.spent = true
	c.meter.measure(c.program, o)
	exit := &c.exit
	if o.Signal, o.Err = exit.Signal, exit.Err; exit.Exit != 0 {
		o.Exit = exit.Exit
	}
	if c.ending || c.reader.fault != "" {
		if o.Ended == process.Exited { // the signal was ours
			o.Exit, o.Signal, o.Reason = schema.NoExit, 0, c.reader.fault
		}
		return
	}
	c.unread = c.untouched()
	c.missed = c.unread && c.served && exit.Ended != process.Stopped
	how := fmt.Sprint("exited with ", exit.Exit)
	if exit.Signal != 0 {
		how = "died of " + unix.SignalName(exit.Signal)
	}
	switch o.Ended = exit.Ended; {
	case exit.Ended != process.Exited, exit.Exit == schema.NoExit && exit.Signal == 0:
		o.Reason = exit.Reason
	case c.unread:
		o.Reason = cmp.Or(exit.Reason, "its resident program "+how+" before it read a line")
	case c.stalled:
		o.Reason = "its resident program never replied, and waited for the next line: " + howToReply
	case exit.Exit == 0 && !c.record.speaks.Load():
		o.Reason = "its resident program exited without a reply: " + howToReply
	default:
		o.Reason = "its resident program " + how
	}
}

// untouched reports whether the program has read nothing of the line.
func (c *call) untouched() bool {
	waiting, _ := unix.IoctlGetUint32(c.theirs[stdin], unix.TIOCINQ)
	return len(c.unsent)+int(waiting) >= len(c.request)
}
