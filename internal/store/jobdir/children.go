package jobdir

import (
	"crypto/sha256"
	"encoding/binary"
	"strings"

	"salvo/schema"
)

// childMark starts the token of a batch that a task of the job added. That task's
// id follows it, and the rest is random.
const childMark = "task"

// WithParent returns the token for a batch that the task with this id adds.
func (t Token) WithParent(id uint32) Token {
	binary.LittleEndian.PutUint32(t[copy(t[:], childMark):], id)
	return t
}

// parent returns the id of the task that added the batch, or 0.
func (t Token) parent() uint32 {
	if !strings.HasPrefix(string(t[:]), childMark) {
		return 0
	}
	return binary.LittleEndian.Uint32(t[len(childMark):])
}

// children finds the tasks that a task has added before, so that a later attempt
// does not add them again. Only the appending goroutine uses it.
type children struct {
	frames   map[uint32][]int64 // where the batches of each parent start
	attempts map[attempt]*unclaimed
	receipts map[Token]schema.Receipt // of the batches that held such tasks
}

type attempt struct {
	parent uint32
	number int
}

// unclaimed is what other attempts have added, and one attempt has not repeated yet.
// Lines are matched by text and count, since timing decides how a pipe is cut into batches.
type unclaimed struct {
	frames   int // how many of the parent's it has taken in, or written
	ids      map[lineKey][]uint32
	barriers int // batches with no tasks
}

type lineKey [16]byte

func keyOf(line schema.Line) lineKey {
	sum := sha256.Sum256([]byte(line.Text))
	return lineKey(sum[:])
}

func (c *children) note(at int64, token Token) {
	parent := token.parent()
	if parent == 0 {
		return
	}
	if c.frames == nil {
		c.frames = map[uint32][]int64{}
	}
	c.frames[parent] = append(c.frames[parent], at)
}

// Receipt returns the answer that a batch has had. Its First is 0 if there was none.
// Only the appending goroutine may call it.
func (j *Journal) Receipt(token Token) schema.Receipt {
	if receipt, ok := j.children.receipts[token]; ok {
		return receipt
	}
	return schema.Receipt{First: j.Find(token)}
}

// Accept is AppendBatch for all of a batch but the lines that another attempt of the
// same task has added. It leaves in the batch only those that are new.
func (j *Journal) Accept(b *schema.Batch) (receipt schema.Receipt, err error) {
	parent := Token(b.Token).parent()
	if parent == 0 {
		receipt.First, err = j.AppendBatch(b)
		return receipt, err
	}
	u, err := j.unclaimedBy(attempt{parent, b.Attempt})
	if err != nil {
		return receipt, err
	}
	receipt.First = j.last + 1
	repeated := len(b.Lines) == 0 && u.barriers > 0
	if repeated {
		u.barriers--
	} else if len(u.ids) > 0 && len(b.Lines) > 0 {
		b.Lines, receipt.Earlier = u.claim(b.Lines)
		repeated = len(b.Lines) == 0
	}
	if !repeated {
		if _, err := j.AppendBatch(b); err != nil {
			return schema.Receipt{}, err
		}
		u.frames++
	}
	if repeated || receipt.Earlier != nil {
		j.children.receipts[b.Token] = receipt
	}
	return receipt, nil
}

// unclaimedBy takes in the batches that other attempts have added since the last call.
func (j *Journal) unclaimedBy(a attempt) (*unclaimed, error) {
	c := &j.children
	if c.attempts == nil {
		c.attempts, c.receipts = map[attempt]*unclaimed{}, map[Token]schema.Receipt{}
	}
	u := c.attempts[a]
	if u == nil {
		u = &unclaimed{}
		c.attempts[a] = u
	}
	for frames := c.frames[a.parent]; u.frames < len(frames); u.frames++ {
		frame, err := j.readerAt(frames[u.frames]).Next()
		if err != nil {
			return nil, err
		}
		if frame.Count == 0 {
			u.barriers++
		} else if u.ids == nil {
			u.ids = map[lineKey][]uint32{}
		}
		for i, line := range frame.Lines(nil) {
			key := keyOf(line)
			u.ids[key] = append(u.ids[key], uint32(frame.First)+uint32(i))
		}
	}
	return u, nil
}

// claim returns the lines that are new, and for every line the id that it has had or 0.
func (u *unclaimed) claim(lines []schema.Line) (fresh []schema.Line, earlier []uint32) {
	earlier = make([]uint32, len(lines))
	barrier := schema.NoBarrier // a new line must wait for all that stood before a barrier above it
	for i, line := range lines {
		barrier = max(barrier, line.Barrier)
		key := keyOf(line)
		ids := u.ids[key]
		if len(ids) == 0 {
			line.Barrier, barrier = barrier, schema.NoBarrier
			fresh = append(fresh, line)
			continue
		}
		if earlier[i], u.ids[key] = ids[0], ids[1:]; len(ids) == 1 {
			delete(u.ids, key)
		}
	}
	return fresh, earlier
}
