package terminal

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"salvo/schema"
)

// terminal is a real pseudo-terminal.
type terminal struct {
	*os.File // what a program writes to
	t        *testing.T
	received chan string
}

func openTerminal(t *testing.T, width, height uint16) *terminal {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	number, err := unix.IoctlGetUint32(int(master.Fd()), unix.TIOCGPTN)
	if err = errors.Join(err, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0)); err != nil {
		t.Fatal(err)
	}
	file, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	term := &terminal{file, t, make(chan string, 1)}
	go func() {
		defer master.Close()
		data, err := io.ReadAll(master)
		if err != nil && !errors.Is(err, syscall.EIO) { // which is how a terminal ends
			data = []byte(err.Error())
		}
		term.received <- string(data)
	}()
	term.resize(width, height)
	return term
}

func (term *terminal) resize(width, height uint16) {
	if err := unix.IoctlSetWinsize(int(term.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Col: width, Row: height}); err != nil {
		term.t.Fatal(err)
	}
}

// all closes the terminal and returns what it was sent.
func (term *terminal) all() string {
	term.Close()
	return <-term.received
}

func TestStyleFollowsTheDestinationAndTheEnvironment(t *testing.T) {
	term := openTerminal(t, 50, 20)
	for env, want := range map[string]Style{
		"TERM=xterm": {50, 20, true}, "NO_COLOR=1": {50, 20, false}, "NO_COLOR=": {50, 20, true}, "TERM=dumb": {},
	} {
		if got := StyleOf(term.File, []string{env}); got != want {
			t.Errorf("%s gave %+v", env, got)
		}
	}
	if term.resize(0, 0); StyleOf(term.File, nil) != (Style{80, 24, true}) {
		t.Errorf("a terminal of no size gave %+v", StyleOf(term.File, nil))
	}
	null, err := os.Open(os.DevNull)
	if err != nil || StyleOf(null, nil).Terminal() || null.Close() != nil {
		t.Errorf("%s is taken for a terminal (%v)", os.DevNull, err)
	}
}

func TestMeterOnATerminal(t *testing.T) {
	term := openTerminal(t, 81, 24)
	meter := NewMeter(term.File, []string{"NO_COLOR=1"})
	gauge := Gauge{Done: 1500, Failed: 3, Total: 3000, Running: 8, Rate: 25, SecondsLeft: 60, State: schema.Running}
	meter.Update(gauge)
	meter.Update(gauge)
	fmt.Fprintln(meter, "a message")
	fmt.Fprint(meter.Above(term.File), "half a ")
	term.resize(30, 24)
	meter.Update(gauge)
	fmt.Fprintln(meter.Above(term.File), "line")
	meter.Close()
	meter.Update(gauge)

	const wide = "\r━━━━━━━━━━────────── 50%  1,500/3,000  3 failed  1m00s left  25/s  8 running\x1b[K"
	want := wide + eraseLine + "a message\r\n" + wide + eraseLine + "half a line\r\n" + "\r50%  1,500/3,000  3 failed\x1b[K" + eraseLine
	if diff := cmp.Diff(want, term.all()); diff != "" {
		t.Error(diff)
	}
}

func TestMeterInABatchLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		meter := NewMeter(&log, nil)
		gauge := Gauge{Total: 7200, Running: 2, Rate: 1, SecondsLeft: 7190, State: schema.Running}
		for ; gauge.Done < 3600; gauge.Done++ {
			meter.Update(gauge)
			time.Sleep(time.Second)
		}
		gauge.State, gauge.Rate, gauge.SecondsLeft = schema.Paused, 0, 0
		meter.Update(gauge)
		meter.Close()
		lines := strings.Split(strings.TrimSpace(log.String()), "\n")
		want := []string{
			"salvo: 00:00:10 10 of 7,200 done (<1%), 2h00m left, 1.0/s, 2 running",
			"salvo: 01:00:00 3,600 of 7,200 done (50%), paused, 2 running",
		}
		if diff := cmp.Diff(want, []string{lines[0], lines[len(lines)-1]}); diff != "" || len(lines) != 16 {
			t.Errorf("%s\n%s", diff, log.String())
		}
	})
}

func TestScreenNeverScrolls(t *testing.T) {
	status := busyJob()
	for height, want := range map[uint16]string{60: "salvo replay", 30: "Advice", 24: "No space left", 5: "more lines", 1: "more lines"} {
		term := openTerminal(t, 80, height)
		screen := NewScreen(term.File, nil)
		if err := errors.Join(screen.Show(status), screen.Show(status)); err != nil {
			t.Fatal(err)
		}
		screen.Close()
		screen.Close()
		parts := strings.Split(term.all(), beginFrame)
		if len(parts) != 3 || parts[0] != enterScreen || parts[2] != parts[1]+leaveScreen || strings.Count(parts[1], "\n") >= int(height) {
			t.Fatalf("%d rows got %q", height, parts)
		}
		wantIn(t, parts[1], want)
	}
}
