package broker

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestAStreamsFailureNamesTheDisksFault(t *testing.T) {
	store, failure := t.TempDir(), errors.New("block missing")
	if err := withDiskFault(store, failure); err.Error() != failure.Error() {
		t.Errorf("on a sound disk: %v", err)
	}
	if left, _ := os.ReadDir(store); len(left) > 0 {
		t.Errorf("left %v behind", left)
	}
	if err := withDiskFault(filepath.Join(store, "gone"), failure); !errors.Is(err, syscall.ENOENT) || !errors.Is(err, failure) {
		t.Errorf("with no folder: %v", err)
	}
}
