package broker

import (
	"context"
	"crypto/sha256"
	"errors"
	"maps"
	"sync"
	"time"
)

// longAnswerLasts is how long an answer is kept after its last page was asked for.
const longAnswerLasts = time.Minute

// longAnswer names an answer that is too long for one message, such as a large environment or
// the workers of a large fleet. The asker fetches it a page at a time.
type longAnswer struct {
	Key  [sha256.Size]byte
	Size int
}

// pageRequest asks for the bytes of a long answer from an offset on.
type pageRequest struct {
	Key  [sha256.Size]byte
	From int
}

var page = Call[pageRequest, []byte]{name: "page"}

func (a *longAnswer) fetch(ctx context.Context, c *Conn) ([]byte, error) {
	data := make([]byte, 0, a.Size)
	for len(data) < a.Size {
		piece, err := page.Ask(ctx, c, pageRequest{a.Key, len(data)})
		if err != nil {
			return nil, err
		}
		data = append(data, piece...)
	}
	return data, nil
}

// longAnswers keeps answers by their hash, so that a thousand workers share one copy.
type longAnswers struct {
	mu   sync.Mutex
	kept map[[sha256.Size]byte]*keptAnswer
}

type keptAnswer struct {
	data     []byte
	pageSize int
	used     time.Time
}

func (l *longAnswers) keep(data []byte, pageSize int) *longAnswer {
	key := sha256.Sum256(data)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.kept == nil {
		l.kept = map[[sha256.Size]byte]*keptAnswer{}
	}
	maps.DeleteFunc(l.kept, func(_ [sha256.Size]byte, a *keptAnswer) bool { return time.Since(a.used) > longAnswerLasts })
	l.kept[key] = &keptAnswer{data, pageSize, time.Now()}
	return &longAnswer{key, len(data)}
}

func (l *longAnswers) page(request pageRequest) ([]byte, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.kept[request.Key]
	if a == nil || request.From < 0 || request.From >= len(a.data) {
		return nil, errors.New("the rest of a long answer was asked for too late")
	}
	a.used = time.Now()
	return a.data[request.From:min(request.From+a.pageSize, len(a.data))], nil
}
