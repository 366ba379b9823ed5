package intake

import (
	"context"
	"time"

	"salvo/broker"
	"salvo/internal/coordinator/ledger"
	"salvo/internal/node/slots"
)

// Publish puts the window's assignments in the task stream until ctx is done.
// It calls announce when a resource class has got its consumer.
func Publish(ctx context.Context, b *broker.Broker, w *ledger.Window, announce func(classes []int)) error {
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for made := 0; ; {
		assignments, classes, again := w.Cut(time.Now())
		if len(classes) > made {
			for _, class := range classes[made:] {
				if err := b.AddClass(ctx, class); err != nil {
					return err
				}
			}
			made = len(classes)
			announce(classes)
		}
		if err := b.Publish(ctx, assignments, slots.ClassOf); err != nil {
			return err
		}
		if !again.IsZero() {
			timer.Reset(time.Until(again))
		}
		select {
		case <-ctx.Done():
			return nil
		case <-w.Ready:
		case <-timer.C:
		}
	}
}
