package calls

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"time"

	"salvo/internal/store/tasklog"
)

// appearWithin is how long a file server may take to show this node a row that is on its disk.
const appearWithin = time.Minute

// Fetch serves an interpreter the results of its calls' parents. It reads ids of 8 bytes until
// in ends, and answers each as a script is sent a result.
func Fetch(jobDir string, in io.Reader, out io.Writer) error {
	files, err := openPrivate(jobDir)
	if err != nil {
		return err
	}
	defer files.Close()
	var known successes
	var mark tasklog.Mark
	for to, asked := bufio.NewWriter(out), make([]byte, 8); ; {
		if _, err := io.ReadFull(in, asked); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		id := le.Uint64(asked)
		for began := time.Now(); ; time.Sleep(time.Millisecond + time.Since(began)/4) {
			// The log is read even for a known task, which a replay may have run again.
			if mark, err = tasklog.ScanAfter(files.log, mark, known.note); errors.Is(err, tasklog.ErrRewritten) {
				mark, known = tasklog.Mark{}, nil
			} else if err != nil {
				return err
			}
			if known.has(id) {
				break
			} else if time.Since(began) > appearWithin {
				return fmt.Errorf("this node sees no success of task %d in %s", id, jobDir)
			}
		}
		pack := tasklog.NewPack(files.pack) // opened anew, since only then must NFS show what others wrote
		if err := errors.Join(known[id].send(to, pack, 0, uint32(id), false), to.Flush(), pack.Close()); err != nil {
			return err
		}
	}
}
