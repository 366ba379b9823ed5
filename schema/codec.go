package schema

import "errors"

// Assignments and reports are sequences of msgpack values, led by wireVersion.
// They pass for every task, so their fields are listed by hand, once for both
// directions: reflection would cost more than all the rest of a dispatch. For the same reason
// they use a library that works on slices, where other records use one that works on streams.
const wireVersion = 2

// oldestReport is the first version whose reports are still read. A job that was
// killed leaves reports in its store, and a later release may resume it.
const oldestReport = 1

// ErrVersion means that a record comes from a release that encodes it otherwise.
var ErrVersion = errors.New("record of another version of salvo")

// MarshalBinary encodes the assignment.
func (a *Assignment) MarshalBinary() ([]byte, error) { return a.Pack().Data, nil }

// Packed is an assignment as its message, which is a small part of its size in memory.
type Packed struct {
	ID    uint64
	Queue int
	Data  []byte
}

// Pack encodes the assignment.
func (a *Assignment) Pack() Packed {
	size := 0
	for i := range a.Tasks {
		size += a.Tasks[i].Weight() + 8
	}
	return Packed{ID: a.ID, Queue: a.Queue, Data: encode(size, a.fields)}
}

// Unpack returns the assignment that Pack was called on.
func (p Packed) Unpack() (a Assignment) {
	_ = a.UnmarshalBinary(p.Data) // it fails only on bytes that Pack did not make
	return a
}

// UnmarshalBinary decodes an assignment, into the memory of its Tasks.
func (a *Assignment) UnmarshalBinary(data []byte) error { return decode(data, wireVersion, a.fields) }

// MarshalBinary encodes the report.
func (r *Report) MarshalBinary() ([]byte, error) { return encode(0, r.fields), nil }

// UnmarshalBinary decodes a report, into the memory of its lists.
func (r *Report) UnmarshalBinary(data []byte) error { return decode(data, oldestReport, r.fields) }

// Draft is a report in the making. It encodes attempts as they come, and holds the
// rest in Report, whose Attempts stay empty.
type Draft struct {
	Report
	attempts codec
	count    int
}

// Add appends an attempt.
func (d *Draft) Add(ref Ref, result *Result, output []byte) {
	d.attempts.version = wireVersion
	attemptFields(&d.attempts, &ref, result, &output)
	d.count++
}

// MarshalBinary encodes the draft as a Report.
func (d *Draft) MarshalBinary() ([]byte, error) {
	return encode(len(d.attempts.data), func(c *codec) {
		number(c, &d.count)
		c.data, c.last = append(c.data, d.attempts.data...), d.attempts.last
		d.otherFields(c)
	}), nil
}

// Reset empties the draft, and keeps its memory.
func (d *Draft) Reset() { *d = Draft{attempts: codec{data: d.attempts.data[:0]}} }

func (a *Assignment) fields(c *codec) {
	number(c, &a.ID)
	number(c, &a.Queue)
	list(c, &a.Tasks, (*Task).fields)
}

func (t *Task) fields(c *codec) {
	step(c, &t.ID, &c.last.id)
	step(c, &t.Line, &c.last.line)
	number(c, &t.Attempt)
	number(c, &t.Cores)
	c.command(&t.Command)
	if !c.some(t.Retry != 0 || t.Replay != 0 || t.Name != "" || t.Labels != nil || t.Memory != 0 || t.GPUs != 0 ||
		t.MaxTime != 0 || t.Retries != 0 || t.Env != nil || t.Shell != "" || t.Dir != "" ||
		t.Parents != nil || t.GPUShare != 0 || t.Needs != "" || t.Shared != "" || t.MaxMemory != 0 || t.Ranks != 0 || t.Priority != Normal || t.Awaited ||
		t.Resident != "" || t.Values != "") {
		return
	}
	number(c, &t.Retry)
	number(c, &t.Replay)
	text(c, &t.Name)
	texts(c, &t.Labels)
	number(c, &t.Memory)
	number(c, &t.GPUs)
	number(c, &t.MaxTime)
	number(c, &t.Retries)
	texts(c, &t.Env)
	text(c, &t.Shell)
	text(c, &t.Dir)
	list(c, &t.Parents, (*Parent).fields)
	number(c, &t.GPUShare)
	text(c, &t.Needs)
	text(c, &t.Shared)
	number(c, &t.MaxMemory)
	number(c, &t.Ranks)
	number(c, &t.Priority)
	c.flag(&t.Awaited)
	text(c, &t.Resident)
	text(c, &t.Values)
}

func (p *Parent) fields(c *codec) {
	text(c, &p.Pattern)
	c.flag(&p.AnyEnd)
}

func (r *Report) fields(c *codec) {
	list(c, &r.Attempts, (*Attempt).fields)
	r.otherFields(c)
}

func (r *Report) otherFields(c *codec) {
	list(c, &r.Returned, (*Ref).fields)
	list(c, &r.Redelivered, func(id *uint64, c *codec) { number(c, id) })
	text(c, &r.Gone)
	c.flag(&r.Crashed)
	if c.version >= 2 {
		text(c, &r.Worker)
		number(c, &r.Failed)
	}
}

func (r *Ref) fields(c *codec) {
	step(c, &r.Assignment, &c.last.assignment)
	step(c, &r.Index, &c.last.index)
}

func (a *Attempt) fields(c *codec) { attemptFields(c, &a.Ref, &a.Result, &a.Output) }

func attemptFields(c *codec, ref *Ref, result *Result, output *[]byte) {
	ref.fields(c)
	result.fields(c)
	c.bytes(output)
}

func (r *Result) fields(c *codec) {
	if c.version == 1 {
		r.fieldsOfVersion1(c)
		return
	}
	step(c, &r.ID, &c.last.id)
	step(c, &r.Line, &c.last.line)
	c.start(&r.Start)
	number(c, &r.Elapsed)
	number(c, &r.UserCPU)
	number(c, &r.SystemCPU)
	number(c, &r.MaxRSS)
	c.command(&r.Command)

	// These are mostly as in the result before.
	last := &c.last
	if c.some(!c.reading && (r.Attempt != last.attempt || r.Status != last.status || r.Exit != last.exit ||
		r.Host != last.host || r.Cores != last.cores || r.GPUs != last.gpus || r.OutputAt != last.outputAt)) {
		number(c, &r.Attempt)
		text(c, &r.Status)
		number(c, &r.Exit)
		text(c, &r.Host)
		number(c, &r.Cores)
		text(c, &r.GPUs)
		number(c, &r.OutputAt)
		last.attempt, last.status, last.exit, last.host = r.Attempt, r.Status, r.Exit, r.Host
		last.cores, last.gpus, last.outputAt = r.Cores, r.GPUs, r.OutputAt
	} else if c.reading {
		r.Attempt, r.Status, r.Exit, r.Host = last.attempt, last.status, last.exit, last.host
		r.Cores, r.GPUs, r.OutputAt = last.cores, last.gpus, last.outputAt
	}

	if c.some(r.Output != "" || r.StdoutBytes != 0 || r.StdoutSum != 0 || r.StderrSum != 0 || r.Final) {
		text(c, &r.Output)
		number(c, &r.StdoutBytes)
		number(c, &r.StdoutSum)
		number(c, &r.StderrSum)
		c.flag(&r.Final)
	}
	r.rareFields(c)
}

// fieldsOfVersion1 is only for reading.
func (r *Result) fieldsOfVersion1(c *codec) {
	number(c, &r.ID)
	number(c, &r.Line)
	number(c, &r.Attempt)
	if c.some(false) {
		text(c, &c.last.status)
	}
	number(c, &r.Exit)
	if c.some(false) {
		text(c, &c.last.host)
	}
	r.Status, r.Host = c.last.status, c.last.host
	c.start(&r.Start)
	number(c, &r.Elapsed)
	number(c, &r.UserCPU)
	number(c, &r.SystemCPU)
	number(c, &r.MaxRSS)
	number(c, &r.Cores)
	text(c, &r.Command)
	text(c, &r.Output)
	c.flag(&r.Final)
	number(c, &r.OutputAt)
	number(c, &r.StdoutBytes)
	r.rareFields(c)
}

// rareFields serves version 1 too, so a new field needs a test of the version.
func (r *Result) rareFields(c *codec) {
	if !c.some(r.Name != "" || r.Signal != "" || r.Labels != nil || r.Reason != "" || r.Retry != 0 ||
		r.Replay != 0 || r.Memory != 0 || r.StderrBytes != 0 || r.DroppedBytes != 0 || r.NextMemory != 0 || r.Ranks != "" || r.ErrorLine != "") {
		return
	}
	text(c, &r.Name)
	text(c, &r.Signal)
	texts(c, &r.Labels)
	text(c, &r.Reason)
	number(c, &r.Retry)
	number(c, &r.Replay)
	number(c, &r.Memory)
	number(c, &r.StderrBytes)
	number(c, &r.DroppedBytes)
	if c.version >= 2 {
		number(c, &r.NextMemory)
		text(c, &r.Ranks)
		text(c, &r.ErrorLine)
	}
}
