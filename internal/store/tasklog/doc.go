// Package tasklog reads, writes and repairs a job's task log, which has one
// tab-separated row an attempt, and the pack file that holds the tasks' output.
//
// The collector is the only writer: it holds the job's lock, and gets its Writer
// from Recover. Any other process may read at any time, with Scan, ScanAfter, an
// Index or a Pack, and changes nothing.
//
// An Index reads a large log on up to four goroutines, but calls back only on the one
// that asked. With a Sieve it decodes only the lines that may be wanted.
//
// A log is read by its header, so a column can be added without harm to older
// logs: put it last in columns with the value that older rows should have, and
// in appendRow and decode. Recover then widens an older log before it appends.
//
// An Index is safe for concurrent use, a Pack and a Clock are not, and Writer
// says which of its methods are.
package tasklog
