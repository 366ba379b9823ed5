package live

import (
	"context"
	"time"

	"salvo/broker"
	"salvo/internal/client"
	"salvo/internal/store/jobdir"
	"salvo/schema"
)

// redialAfter spares a job that is out of reach, as behind a firewall.
const redialAfter = 5 * time.Second

// Tap fetches the output of one running task from whichever worker has it. The zero value of its
// other fields is ready, and it must be closed.
type Tap struct {
	Dir *jobdir.Dir

	conn   *broker.Conn
	holder schema.Holder
	failed time.Time // when the last dial did
	err    error     // and why
}

// Peek returns the zero Piece if the task does not run, or its worker does not answer. An error means
// that the job's coordinator is out of reach.
func (t *Tap) Peek(ctx context.Context, question schema.Peek) (piece schema.Piece, host string, err error) {
	if t.conn == nil && time.Since(t.failed) > redialAfter {
		if t.conn, t.err = client.DialWithin(ctx, t.Dir, answerWithin); t.err != nil && !client.IsStarting(t.err) {
			t.failed = time.Now()
		}
	}
	if t.conn == nil {
		return piece, "", t.err
	}
	if t.holder.Worker == "" {
		if t.holder, err = ask(ctx, t.conn, broker.Locate, question.ID); err != nil {
			t.Close() // the job has ended, or the next dial says what is wrong
		}
	}
	if t.holder.Worker == "" {
		return piece, "", nil
	}
	host = t.holder.Host
	if piece, err = askWorker(ctx, t.conn, broker.Peek, t.holder.Worker, question); err != nil || piece.Attempt == 0 {
		piece, t.holder = schema.Piece{}, schema.Holder{}
	}
	return piece, host, nil
}

// Close ends the connection to the job. A later Peek makes another.
func (t *Tap) Close() {
	if t.conn != nil {
		t.conn.Close()
	}
	t.conn, t.holder = nil, schema.Holder{}
}
