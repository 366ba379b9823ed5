package coordinator

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"salvo/internal/coordinator/fleet"
	"salvo/schema"
)

// guess is a forecast, and when it was made.
type guess struct{ at, perSecond, secondsLeft float64 }

// simulate runs tasks of so many seconds, on the cores that take tasks at each second. It returns
// the forecast of each second, and when the job ended.
func simulate(tasks []float64, cores func(now float64) int) (guesses []guess, end float64) {
	type task struct{ start, seconds float64 }
	var r rate
	var running []task
	for tick := 0; len(tasks)+len(running) > 0; tick++ {
		end = float64(tick) * tickEvery.Seconds()
		running = slices.DeleteFunc(running, func(t task) bool {
			over := end-t.start > t.seconds-1e-6
			if over {
				r.count(&schema.Result{Status: schema.Success, Final: true, Elapsed: time.Duration(t.seconds * 1e9)})
			}
			return over
		})
		for ; len(running) < cores(end) && len(tasks) > 0; tasks = tasks[1:] {
			running = append(running, task{end, tasks[0]})
		}
		load := fleet.Load{Cores: max(cores(end), len(running)), Running: len(running)}
		if len(running) > 0 {
			load.Oldest = time.Duration((end - running[0].start) * 1e9)
		}
		if r.pass(tickEvery, load); tick%10 == 5 {
			perSecond, left := r.forecast(uint64(len(tasks) + len(running)))
			guesses = append(guesses, guess{end, perSecond, left})
		}
	}
	return guesses, end
}

func TestTheTimeLeftIsNearTheTruthOrIsNotGiven(t *testing.T) {
	equal := func(n int, seconds float64) []float64 { return slices.Repeat([]float64{seconds}, n) }
	random := rand.New(rand.NewPCG(1, 1))
	varied := equal(3000, 0)
	for i := range varied {
		varied[i] = 5 + 20*random.Float64()
	}
	// changing gives 8 cores, and so many from 100 s to until.
	changing := func(cores int, until float64) func(float64) int {
		return func(now float64) int {
			if now >= 100 && now < until {
				return cores
			}
			return 8
		}
	}
	steady := changing(8, 0)
	for name, test := range map[string]struct {
		tasks []float64
		cores func(float64) int
		// From one time to the other a forecast is due, with this rate; within is its greatest error, as a share.
		from, to, perSecond, within float64
	}{
		"equal long tasks":     {equal(35, 60), steady, 61, 299, 8.0 / 60, 0.02},
		"varied tasks":         {varied, steady, 200, 5000, 8.0 / 15, 0.15},
		"after a pause":        {equal(2000, 1), changing(0, 400), 400, 540, 8, 0.05},
		"after workers join":   {equal(9000, 1), changing(32, 1e6), 103, 340, 32, 0.15},
		"long after the short": {append(equal(400, 0.1), equal(40, 100)...), steady, 207, 500, 0.08, 0.02},
	} {
		guesses, end := simulate(test.tasks, test.cores)
		for _, g := range guesses {
			left := end - g.at
			if g.at >= test.from && g.at <= test.to &&
				(math.Abs(g.secondsLeft-left) > 1+test.within*left || math.Abs(g.perSecond/test.perSecond-1) > test.within) {
				t.Errorf("%s: %+v, with %.0f s left", name, g, left)
				break
			}
		}
	}
	for name, test := range map[string]struct {
		tasks    []float64
		cores    func(float64) int
		from, to float64
		noRate   bool
	}{
		"the first wave":        {equal(35, 60), steady, 0, 59, true},
		"a pause":               {equal(2000, 1), changing(0, 400), 102, 399, true},
		"a hung task, at last":  {append(equal(200, 0.1), 600), steady, 6, 600, true},
		"a hung task, at first": {append([]float64{600}, equal(700, 1)...), steady, 60, 600, false},
		"long after the short":  {append(equal(400, 0.1), equal(40, 100)...), steady, 9, 204, true},
	} {
		guesses, _ := simulate(test.tasks, test.cores)
		for _, g := range guesses {
			if g.at >= test.from && g.at <= test.to && (g.secondsLeft != 0 || test.noRate && g.perSecond != 0) {
				t.Errorf("%s: %+v, want none", name, g)
				break
			}
		}
	}
}

func TestMarksStayFewBesideAVeryLongTask(t *testing.T) {
	r := rate{longest: 24 * time.Hour}
	for range 20_000 {
		r.count(&schema.Result{Status: schema.Success, Final: true})
		r.pass(tickEvery, fleet.Load{Cores: 1, Running: 1})
	}
	if perSecond, _ := r.forecast(1); len(r.marks) > 6*fineMarks || math.Abs(perSecond-10) > 0.1 {
		t.Errorf("%d marks give %v tasks a second", len(r.marks), perSecond)
	}
}

func TestStagesThatHaveNotBegunHideTheTimeLeft(t *testing.T) {
	align, call, merge := schema.Stage{Tasks: 40, Success: 10}, schema.Stage{Tasks: 40}, schema.Stage{Tasks: 1}
	if !hasUntriedStages([]schema.Stage{align, call, merge}) || hasUntriedStages([]schema.Stage{align, merge}) || hasUntriedStages(nil) {
		t.Error("a large stage that has not begun should count, and a small one should not")
	}
}
