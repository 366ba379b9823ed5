package tally

import (
	"testing"
	"time"

	"salvo/internal/store/tasklog"
	"salvo/internal/store/tasklog/logtest"
	"salvo/schema"
)

// BenchmarkRecord measures what the collector spends on a row, syncs included.
func BenchmarkRecord(b *testing.B) {
	log, tally := logtest.New(b), New(Scope{})
	r, output := logtest.Row(1, schema.Success), []byte("1234567\n")
	r.Command, r.Output, r.StdoutBytes, r.Elapsed, r.MaxRSS = "/bin/echo 1234567", string(output), 8, time.Millisecond, 2<<20
	for b.Loop() {
		r.ID, r.Line, r.OutputAt, r.Start = r.ID+1, r.Line+1, schema.Inline, r.Start.Add(10*time.Microsecond)
		log.Add(&r, output)
		tally.Add(&r)
		if r.ID%(1<<16) == 0 {
			log.Append()
		}
	}
}

// BenchmarkScan measures reading a row.
func BenchmarkScan(b *testing.B) {
	const rows = 50_000
	log := logtest.New(b)
	for id := range uint64(rows) {
		log.Put(logtest.Row(1_000_000+id, schema.Success), "1234567\n", "")
	}
	log.Append()
	for b.Loop() {
		if _, err := tasklog.Scan(log.Path, 0, func(*schema.Result) error { return nil }); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
}
