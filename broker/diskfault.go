package broker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
)

// withDiskFault adds to a stream's failure what a write in the store's folder says of it. Over
// a quota the server reports only what followed, such as a missing block.
func withDiskFault(store string, failure error) error {
	if errors.Is(failure, context.Canceled) {
		return failure
	}
	written := make(chan error, 1)
	go func() { written <- writeBlock(store) }()
	select {
	case err := <-written:
		if cause, ok := errors.AsType[syscall.Errno](err); ok {
			return fmt.Errorf("%w (a write there gives: %w)", failure, cause)
		}
	case <-time.After(time.Second): // a stalled disk must not hold up the report
	}
	return failure
}

// writeBlock writes and removes a file as large as one of the server's blocks.
func writeBlock(store string) error {
	file, err := os.CreateTemp(store, "probe")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(make([]byte, 8<<20))
	return errors.Join(err, file.Close()) // NFS reports a quota on closing
}
