package slots

import (
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"

	"salvo/internal/store/tasklog/logtest"
	"salvo/schema"
)

func TestMain(m *testing.M) { logtest.Main(m) }

func TestAnyNeedHasOneOfFewClasses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		need := schema.Resources{Cores: rapid.IntMin(1).Draw(t, "cores"), Memory: rapid.Int64Min(0).Draw(t, "memory"), GPUs: rapid.IntMin(0).Draw(t, "gpus")}
		if class := ClassOf(need); class < 0 || class >= Classes {
			t.Fatalf("class %d", class)
		}
	})
}

// The selector judges a whole queue by the least and the most of its demands.
func TestAWorkerIsEligibleForTheMostOfTwoDemandsOnlyIfItIsForBoth(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		now, most := time.Unix(1e9, 0), schema.Resources{Cores: 4, Memory: 4 << 30, GPUs: 2, Needs: "a=2,b=2"}
		demand := func() Demand {
			return Demand{Resources: drawNeed(t, most), MaxTime: time.Duration(rapid.IntRange(0, 3).Draw(t, "maxtime")), Avoid: 1}
		}
		worker := Supply{Capacity: drawNeed(t, most), Group: HostGroup(rapid.IntRange(1, 3).Draw(t, "group"))}
		if rapid.Bool().Draw(t, "deadline") {
			worker.Deadline = now.Add(2)
		}
		x, y := demand(), demand()
		forX, forY := Eligible(x, worker, now), Eligible(y, worker, now)
		if Eligible(x.Most(y), worker, now) != (forX && forY) || (forX || forY) && !Eligible(x.Least(y), worker, now) {
			t.Fatalf("%+v and %+v on %+v", x, y, worker)
		}
	})
}

func TestTasksAskAlikeOnlyIfTheirDemandsAreEqual(t *testing.T) {
	var plain schema.Task
	for _, field := range reflect.VisibleFields(reflect.TypeOf(plain)) {
		task := plain
		switch value := reflect.ValueOf(&task).Elem().FieldByIndex(field.Index); {
		case value.CanInt():
			value.SetInt(2)
		case value.Kind() == reflect.String:
			value.SetString("a=1")
		}
		if AskAlike(&task, &plain) && DemandOf(&task) != DemandOf(&plain) {
			t.Errorf("AskAlike overlooks %s", field.Name)
		}
	}
}

func TestThousandsOfMemoryRequestsMakeAHandfulOfClasses(t *testing.T) {
	classes := map[int]bool{}
	for megabytes := range int64(200_000) {
		classes[ClassOf(schema.Resources{Cores: 1, Memory: megabytes << 20})] = true
	}
	if len(classes) != 6 {
		t.Errorf("%d classes", len(classes))
	}
}
