package ledger

import (
	"container/heap"
	"time"

	"salvo/schema"
)

const (
	blockSize = 256
	maxSpare  = 16
)

// queue is first in, first out. It grows and shrinks by blocks, so that it never
// copies what it holds.
type queue struct {
	blocks [][]item
	spare  [][]item
	at     int // in the first block
	len    int
}

func (q *queue) push(task *schema.Task, lane Lane) {
	if len(q.blocks) == 0 || len(q.blocks[len(q.blocks)-1]) == blockSize {
		q.blocks = append(q.blocks, q.emptyBlock())
	}
	last := &q.blocks[len(q.blocks)-1]
	*last = append(*last, item{*task, lane})
	q.len++
}

func (q *queue) emptyBlock() (block []item) {
	if n := len(q.spare); n > 0 {
		block, q.spare = q.spare[n-1], q.spare[:n-1]
	} else if len(q.blocks) > 0 {
		block = make([]item, blockSize)
	}
	return block[:0]
}

// pop returns the first item, which is valid until the next push.
func (q *queue) pop() *item {
	first := &q.blocks[0][q.at]
	q.len--
	if q.at++; q.at == len(q.blocks[0]) {
		if len(q.spare) < maxSpare {
			q.spare = append(q.spare, q.blocks[0])
		}
		q.blocks[0], q.blocks, q.at = nil, q.blocks[1:], 0
	}
	return first
}

// filter keeps the items for which keep is true.
func (q *queue) filter(keep func(*item) bool) {
	old := *q
	*q = queue{}
	for old.len > 0 {
		if it := old.pop(); keep(it) {
			q.push(&it.Task, it.lane)
		}
	}
}

// delay is a retry that waits for its time.
type delay struct {
	item
	due time.Time
}

// delays is a heap.Interface with the earliest first.
type delays []*delay

func (d delays) Len() int           { return len(d) }
func (d delays) Less(i, j int) bool { return d[i].due.Before(d[j].due) }
func (d delays) Swap(i, j int)      { d[i], d[j] = d[j], d[i] }
func (d *delays) Push(x any)        { *d = append(*d, x.(*delay)) }

func (d *delays) Pop() any {
	last := (*d)[len(*d)-1]
	(*d)[len(*d)-1], *d = nil, (*d)[:len(*d)-1]
	return last
}

// due takes out the earliest, if its time has come.
func (d *delays) due(now time.Time) *delay {
	if len(*d) == 0 || (*d)[0].due.After(now) {
		return nil
	}
	return heap.Pop(d).(*delay)
}
