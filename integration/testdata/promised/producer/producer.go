// Package producer declares the names that docs/go-api.md showed at 61b084e, as
// they were then. Add to it when a release promises more, and change nothing.
package producer

import (
	"context"
	"io"
	"iter"

	"salvo/schema"
)

var ErrStopped error

type Job struct{ _ []byte } // not comparable

func Open(ctx context.Context, path string) (*Job, error) { panic(0) }
func Quote(text string) string                            { panic(0) }

func (j *Job) Add(ctx context.Context, tasks ...string) ([]uint64, error)                 { panic(0) }
func (j *Job) Results(ctx context.Context, ids ...uint64) iter.Seq2[schema.Result, error] { panic(0) }
func (j *Job) Output(result schema.Result, stdout, stderr io.Writer) error                { panic(0) }
func (j *Job) CloseJob(ctx context.Context) error                                         { panic(0) }
func (j *Job) Close()                                                                     {}
