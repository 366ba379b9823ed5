package calls

import (
	"bufio"
	"sort"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/store/tasklog"
	"salvo/schema"
)

// pairs maps rising numbers to others. Stretches in which both count up take one entry.
type pairs []stretch

type stretch struct{ from, to, count uint32 }

func (p *pairs) add(from, to uint32) {
	if n := len(*p); n > 0 {
		if last := &(*p)[n-1]; last.from+last.count == from && last.to+last.count == to {
			last.count++
			return
		}
	}
	*p = append(*p, stretch{from, to, 1})
}

func (p pairs) get(from uint64) (to uint32, found bool) {
	at := sort.Search(len(p), func(i int) bool { return uint64(p[i].from)+uint64(p[i].count) > from })
	if at == len(p) || uint64(p[at].from) > from {
		return 0, false
	}
	return p[at].to + uint32(from) - p[at].from, true
}

// push sends each call's first final result, until the job has ended. It reads them from the log when
// told that there are more, so a script that is slow to take them costs no memory.
func (s *Server) push() error {
	to, pack := bufio.NewWriterSize(s.config.Results, 64<<10), tasklog.NewPack(s.files.pack)
	defer pack.Close()
	sent, at := roaring.New(), s.job.LogEnd
	for ended := false; !ended; {
		logged := true
		select {
		case <-s.job.Logged:
		case <-s.reusedMore:
			logged = false
		case <-s.ended:
			ended = true
		}
		s.mu.Lock()
		reused := s.reused
		s.reused = nil
		s.mu.Unlock()
		for _, r := range reused {
			for i := range r.count {
				if err := s.earlier.outcomes[r.to+i].send(to, pack, uint64(r.from+i), r.to+i, true); err != nil {
					return err
				}
			}
		}
		var err error
		if logged {
			at, err = tasklog.Scan(s.files.log, at, func(r *schema.Result) error {
				s.mu.Lock()
				number, asked := s.numbers.get(r.ID)
				s.mu.Unlock()
				if !asked || !r.Final || !sent.CheckedAdd(uint32(r.ID)) {
					return nil
				}
				o := outcomeOf(r)
				return o.send(to, pack, uint64(number), uint32(r.ID), false)
			})
		}
		if err == nil {
			err = to.Flush()
		}
		if err != nil {
			return err
		}
	}
	return nil
}
