package terminal

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"salvo/internal/units"
	"salvo/schema"
)

const (
	groupsOnTerminal  = 5
	workersOnTerminal = 8
	clockLayout       = "2006-01-02 15:04:05 MST"
)

// WriteJobLog writes the content of job.log: the whole status as plain text.
func WriteJobLog(w io.Writer, s Status) error { return WriteStatus(w, s, Style{}) }

// WriteStatus writes a status for people. On a terminal it has pictures, and
// long lists are cut short.
func WriteStatus(w io.Writer, s Status, style Style) error {
	p := page{style: style}
	p.status(&s)
	return p.writeTo(w)
}

func (p *page) status(s *Status) {
	p.identity(s)
	if s.hasCounts() {
		if !p.brief {
			p.blank()
		}
		p.progress(s)
		p.measures(s)
		p.campaign(s)
	}
	p.waiting(s)
	p.stages(s)
	p.workers(s)
	p.longest(s)
	if len(s.Groups) > 0 {
		p.heading("Failures")
		p.groups(s, p.limit(len(s.Groups), groupsOnTerminal))
	}
	if len(s.Advice) > 0 {
		p.heading("Advice")
		p.advice(s)
	}
	switch {
	case s.NeedsReplay():
		p.blank()
		p.command("To run failed tasks again, and carry on: ", Command("replay", s.Dir))
	case s.State == schema.Stopped && !s.Started.IsZero():
		p.blank()
		if s.Failed > s.Invalid+s.Skipped {
			p.command("To run failed tasks again: ", Command("replay", s.Dir))
		}
		p.command("To carry on: ", s.CarryOn())
	case s.WhereNote() != "":
		p.blank()
	}
	p.whereNote(s)
}

func label(text string) span { return faint.of(fmt.Sprintf("%-10s", text)) }

func stateTone(s *Status) tone {
	switch {
	case s.State == schema.Running:
		return bold + ";" + cyan
	case s.State != schema.Finished:
		return bold + ";" + yellow
	case s.Failed > 0:
		return bold + ";" + red
	default:
		return bold + ";" + green
	}
}

// phrases turns the texts that are not empty into items for flow.
func phrases(texts ...string) (items [][]span) {
	texts = slices.DeleteFunc(texts, func(text string) bool { return text == "" })
	for i, text := range texts {
		if i < len(texts)-1 {
			text += ","
		}
		items = append(items, []span{normal.of(text)})
	}
	return items
}

// when returns the formatted text if the condition holds, and else none.
func when(condition bool, format string, args ...any) string {
	if !condition {
		return ""
	}
	return fmt.Sprintf(format, args...)
}

func (p *page) identity(s *Status) {
	p.flow(span{}, "  ", []span{bold.of(s.Dir)}, []span{stateTone(s).of(string(s.State))})
	if s.Reason != "" {
		p.prose(label("Reason"), yellow, s.Reason+when(s.cause == schema.Killed, ", with no chance to stop cleanly")+
			when(s.State == schema.Stopping && s.Running > 0, "; waiting for %s to end", units.Counted(s.Running, "task")))
	}
	if s.JobID != "" {
		p.flow(label("Job"), " ", phrases(s.JobID,
			when(s.Scheduler != "", "scheduler %s", s.Scheduler), when(s.Host != "", "host %s", s.Host))...)
	}
	if s.Started.IsZero() {
		return
	}
	remaining, heard := s.Deadline.Sub(s.Updated), s.Live() && s.State != schema.Suspended && s.State != schema.Silent
	p.flow(label("Started"), " ", phrases(s.Started.Local().Format(clockLayout),
		when(heard, "%s ago", units.RoughTime(duration(s.Seconds))), when(!s.Live(), "ran %s", units.RoughTime(duration(s.Seconds))),
		when(heard && remaining > 0, "walltime ends in %s", timeLeft(remaining.Seconds())))...)
	if !p.style.Terminal() || !heard {
		p.line(label("Updated"), normal.of(s.Updated.Local().Format(clockLayout)))
	}
}

// hasCounts is false for a job that has yet to read any task, as in the queue.
func (s *Status) hasCounts() bool { return !s.Started.IsZero() || s.Total > 0 }

func (s *Status) gauge() Gauge {
	return Gauge{Done: s.Done, Failed: s.Failed, Total: s.Total, Counting: s.Counting}
}

func (p *page) progress(s *Status) {
	g := s.gauge()
	if width := min(p.style.Width-len(" 100%"), 70); width > 0 && s.Total > 0 && !s.Counting {
		p.line(append(g.bar(width), bold.of(" "+g.percent()))...)
	}
	p.flow(label("Tasks"), " ", phrases(g.count()+" done"+when(!p.style.Terminal() && s.Total > 0 && !s.Counting, " (%s)", g.percent()),
		when(s.Open && s.Live(), "open for more"), when(s.SecondsLeft > 0, "about %s left", timeLeft(s.SecondsLeft)))...)

	var items [][]span
	for _, c := range s.statusCounts() {
		if *c.count > 0 || c.status == schema.Success {
			items = append(items, []span{statusTone(c.status).of(units.Grouped(*c.count)), normal.of(" " + string(c.status))})
		}
	}
	if pending := normal.of(units.Grouped(s.Pending) + " pending"); s.Live() {
		items = append(items, []span{cyan.of(units.Grouped(s.Running)), normal.of(" running   "), pending})
	} else if s.State != schema.Finished {
		items = append(items, []span{pending})
	}
	if s.Retrying > 0 {
		items = append(items, []span{yellow.of("(" + units.Grouped(s.Retrying) + " retrying)")})
	}
	p.flow(label(""), "   ", items...)

	if a := s.Attempts; a.Retried+a.Interrupted+a.Lost > 0 {
		p.flow(label("Attempts"), " ", phrases(units.Grouped(a.Total), when(a.Retried > 0, "%s retried", units.Grouped(a.Retried)),
			when(a.Interrupted > 0, "%s interrupted", units.Grouped(a.Interrupted)), when(a.Lost > 0, "%s lost", units.Grouped(a.Lost)))...)
	}
}

func timeLeft(seconds float64) string {
	left := max(time.Second, duration(seconds).Round(time.Second))
	if left >= 10*time.Minute { // an estimate has no seconds to offer
		return strings.TrimSuffix(units.RoughTime(left.Round(time.Minute)), "00s")
	}
	return strings.Replace(units.RoughTime(left), ".0s", "s", 1)
}

func (p *page) measures(s *Status) {
	if s.Rate > 0 {
		line := []span{label("Rate"), normal.of(rateText(s.Rate))}
		if room := min(p.style.Width, 70) - spanColumns(line) - 2; room >= 8 && len(s.Throughput.Points) >= 8 {
			var rates []float64
			for _, point := range s.Throughput.Points {
				rates = append(rates, point.Rate)
			}
			line = append(line, cyan.of("  "+sparkline(rates, room)))
		}
		p.line(line...)
	}
	if d := s.Durations; len(d.Bins) > 0 {
		p.flow(label("Duration"), " ", phrases("median "+units.RoughTime(duration(d.Median)),
			"90% within "+units.RoughTime(duration(d.P90)), "longest "+units.RoughTime(duration(d.Longest)))...)
	}
	if c := s.Cores; c.Total > 0 || c.HeldSeconds > 0 {
		p.flow(label("Cores"), " ", phrases(
			when(c.Total > 0, "%s of %s busy", units.Grouped(uint64(c.Busy)), units.Grouped(uint64(c.Total))),
			when(c.HeldSeconds > 0, "tasks used %s of the cores they held", percent(c.CPUSeconds, c.HeldSeconds)))...)
	}
	if s.PeakRSS > 0 {
		p.line(label("Memory"), normal.of("at most "+units.RoughSize(int64(s.PeakRSS))+" a task"))
	}
	if s.Attempts.OutputCut > 0 {
		p.prose(label("Output"), yellow, cutWarning(s))
	}
	if s.Attempts.Remarks > 0 {
		p.prose(label("Remarks"), yellow, remarkWarning(s))
	}
}

func remarkWarning(s *Status) string {
	return fmt.Sprintf("%s succeeded with a remark; the first is %s", units.Counted(s.Attempts.Remarks, "attempt"), s.Attempts.firstRemark)
}

func cutWarning(s *Status) string {
	return fmt.Sprintf("%s cut from the output of %s; --output-limit keeps more",
		units.RoughSize(s.Attempts.CutBytes), units.Counted(s.Attempts.OutputCut, "attempt"))
}

func (p *page) workers(s *Status) {
	if len(s.Workers)+len(s.Missing) == 0 {
		return
	}
	p.heading("Workers")
	// Those in trouble come first, so that a short list has them.
	rank := map[schema.WorkerState]int{schema.WorkerBenched: -2, schema.WorkerLost: -1, schema.WorkerLeft: 1}
	workers := slices.SortedStableFunc(slices.Values(s.Workers), func(a, b schema.Worker) int {
		return cmp.Or(cmp.Compare(rank[a.State], rank[b.State]), cmp.Compare(a.Host, b.Host))
	})
	shown := p.limit(len(workers), workersOnTerminal)
	var rows [][]span
	for _, w := range workers[:shown] {
		state := normal.of(string(w.State))
		if rank[w.State] < 0 {
			state.tone = red
		}
		row := []span{normal.of(w.Host), state, {}, normal.of(units.Counted(uint64(w.Capacity.Cores), "core")), {}, {}, {}}
		row[6] = normal.of(units.Grouped(w.Ended) + " ended")
		if s.Live() {
			if p.style.Terminal() {
				row[2] = cyan.of(meterBlocks(w.Busy.Cores, w.Capacity.Cores))
			}
			row[3] = normal.of(fmt.Sprintf("%d/%d cores", w.Busy.Cores, w.Capacity.Cores))
			row[4] = normal.of(when(w.Capacity.GPUs > 0, "%d/%d GPUs", w.Busy.Devices(), w.Capacity.GPUs))
			row[5] = normal.of(fmt.Sprintf("%d running", w.Running))
		}
		rows = append(rows, row)
	}
	p.table("lllrrrr", rows, 2, 5, 6)
	if more := len(workers) - shown; more > 0 {
		p.command("  and "+units.Grouped(uint64(more))+" more: ", Command("nodes", s.Dir))
	}
	if len(s.Missing) > 0 {
		p.prose(red.of("  never joined: "), normal, strings.Join(s.Missing, ", "))
	}
}

func meterBlocks(busy, total int) string {
	const width = 10
	filled := min(width, (busy*width+total/2)/max(total, 1))
	return strings.Repeat("■", filled) + strings.Repeat("·", width-filled)
}

func (p *page) longest(s *Status) {
	if len(s.Longest) == 0 {
		return
	}
	p.heading("Running longest")
	var rows [][]span
	for _, task := range s.Longest[:p.limit(len(s.Longest), 3)] {
		rows = append(rows, []span{
			normal.of(units.RoughTime(duration(task.Seconds))), normal.of(taskTitle(task.ID, "")), normal.of(task.Name),
			normal.of(task.Host), faint.of(task.Command),
		})
	}
	p.table("rllll", rows, 2, 3)
}

func taskTitle(id uint64, name string) string {
	return fmt.Sprintf("task %d%s", id, when(name != "", " (%s)", name))
}

// groups adds the first n failure groups, each with an example and a command.
func (p *page) groups(s *Status, n int) {
	width := len(units.Grouped(s.Groups[0].Count)) + 2
	indent := strings.Repeat(" ", width+2)
	for _, g := range s.Groups[:n] {
		p.wrapped(bold.of(fmt.Sprintf("%*s  ", width, units.Grouped(g.Count))), statusTone(g.Status).of(g.Title),
			normal.of(when(g.Message != "", ": %s", g.Message)))
		if p.brief {
			continue
		}
		e := g.Example
		p.line(faint.of(indent + when(g.Count > 1, "such as ") + taskTitle(e.ID, e.Name) +
			when(e.Status == schema.Invalid && e.Line > 0, ", line %d", e.Line) + when(e.Host != "", " on %s", e.Host) +
			when(e.Command != "", ": %s", e.Command)))
		if e.Message != g.Message && e.Message != "" {
			p.line(faint.of(indent + "> " + e.Message))
		}
		if g.Status == schema.Unplaceable {
			p.prose(span{text: indent}, normal, "Once the job has what these lack, or with less asked for them:")
		}
		p.command(indent, cmp.Or(g.Replay, Command("tasks", s.Dir, "--cause", g.Key)))
	}
	var tasks uint64
	for _, g := range s.Groups[n:] {
		tasks += g.Count
	}
	if tasks > 0 {
		// Off a terminal, status lists every group.
		p.command(fmt.Sprintf("  and %s in %s: ", units.Counted(tasks, "task"), units.Counted(uint64(len(s.Groups)-n), "more group")),
			Command("status", s.Dir)+when(p.brief || len(s.Groups) > groupsOnTerminal, " | less"))
	}
}

func (p *page) advice(s *Status) {
	for _, a := range s.Advice {
		t := normal
		if a.Kind == "host" {
			t = yellow
		}
		p.prose(faint.of("  - "), t, a.Text)
	}
}
