package process

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"salvo/schema"
)

func TestOutputKeepsHeadsAndTailsWithinTheLimit(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	random, dir := rand.New(source), t.TempDir()
	size := func() int { return random.IntN([]int{1, 4, 600, 3 * inMemory}[random.IntN(4)]) }
	for range 500 {
		limit := int64(size())
		var written [2][]byte
		var streams [2]stream
		for i := range streams {
			streams[i] = stream{limit: limit, tempDir: dir}
			written[i] = make([]byte, size())
			_, _ = source.Read(written[i])
			for rest := written[i]; len(rest) > 0; {
				n := 1 + random.IntN(len(rest))
				check(streams[i].write(rest[:n]))
				rest = rest[n:]
			}
			if len(streams[i].memory) > inMemory {
				t.Fatalf("%d bytes are in memory", len(streams[i].memory))
			}
		}
		o := must(newOutput(streams[0], streams[1], limit))

		total := int64(len(written[0]) + len(written[1]))
		room := total
		if limit > 0 {
			room = min(limit, total)
		}
		var want []byte
		for i, kept := range []int64{o.Stdout, o.Stderr} {
			all := int64(len(written[i]))
			if kept < min(all, room/2) {
				t.Fatalf("a stream of %d bytes keeps %d of a limit of %d", all, kept, limit)
			}
			want = append(append(want, written[i][:kept/2]...), written[i][all-(kept-kept/2):]...)
		}
		if int64(len(want)) != room || o.Dropped != total-room ||
			!bytes.Equal(must(io.ReadAll(o.Reader())), want) ||
			string(must(o.AppendTo([]byte("before")))) != "before"+string(want) ||
			o.Tail() != string(want[max(0, len(want)-tailSize):]) {
			t.Fatalf("%d and %d bytes under a limit of %d came back wrong", len(written[0]), len(written[1]), limit)
		}
		o.Close()
	}
}

func TestZeroOutputIsEmpty(t *testing.T) {
	var o Output
	if len(must(io.ReadAll(o.Reader()))) != 0 || len(must(o.AppendTo(nil))) != 0 || o.Tail() != "" {
		t.Error("it has content")
	}
	o.Close()
}

func TestBinaryOutputIsKeptByteForByte(t *testing.T) {
	r := newRig(t, Config{Env: []string{"TMPDIR=spill"}})
	check(os.Mkdir(r.path("spill"), 0o755))
	data := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	r.write("data", string(data), 0o644)
	got := r.run("cat data >&2 & cat data; wait; ls spill")
	if got.stdout != string(data) || got.stderr != string(data) {
		t.Errorf("got %d and %d bytes that differ, or a spill file has a name", len(got.stdout), len(got.stderr))
	}
}

func TestFloodWithoutNewlinesKeepsItsEnds(t *testing.T) {
	r := newRig(t, Config{OutputLimit: 1 << 20})
	got := r.run("printf first; head -c 100000000 /dev/zero; printf last; echo why >&2")
	if !strings.HasPrefix(got.stdout, "first") || !strings.HasSuffix(got.Output.Tail(), "\x00lastwhy\n") ||
		len(got.stdout) != 1<<20-4 || got.Output.Dropped != 100_000_013-1<<20 {
		t.Errorf("kept %d bytes and dropped %d", len(got.stdout), got.Output.Dropped)
	}
}

func TestOutputThroughDevStdoutIsKeptInOrder(t *testing.T) {
	r := newRig(t, Config{})
	r.run("echo 1; echo 2 > /dev/stdout; echo 3 >> /dev/stdout; echo 4 | tee /proc/self/fd/1").wantSuccess(t, "1\n2\n3\n4\n4\n")
	r.run("echo early; exec >&- 2>&-; sleep 0.05").wantSuccess(t, "early\n")
}

func TestMissingTempDirIsFoundBeforeAnyOutput(t *testing.T) {
	r := newRig(t, Config{Env: []string{"TMPDIR=scratch"}})
	if err := r.CheckTempDir(); err == nil || !strings.Contains(err.Error(), r.path("scratch")) {
		t.Errorf("got %v, want an error that names the folder", err)
	}
	check(os.Mkdir(r.path("scratch"), 0o755))
	if err := r.CheckTempDir(); err != nil {
		t.Error(err)
	}
}

func TestOutputThatCannotBeKeptStopsTheTask(t *testing.T) {
	r := newRig(t, Config{Env: []string{"TMPDIR=/no/such/folder"}})
	got := r.background(t.Context(), schema.Task{Command: "yes"})()
	if got.Err == nil || !strings.Contains(got.Err.Error(), "/no/such/folder") {
		t.Errorf("got %v, want an error that names the folder", got)
	}
}
