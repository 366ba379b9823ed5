package slots

import (
	"testing"

	"pgregory.net/rapid"

	"salvo/internal/store/tasklog/logtest"
	"salvo/schema"
)

func TestMain(m *testing.M) { logtest.Main(m) }

func TestAnyNeedHasOneOfFewClassesWhoseFloorItReaches(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		need := schema.Resources{Cores: rapid.IntMin(1).Draw(t, "cores"), Memory: rapid.Int64Min(0).Draw(t, "memory"), GPUs: rapid.IntMin(0).Draw(t, "gpus")}
		if class := ClassOf(need); class < 0 || class >= Classes || !Floor(class).Fits(need) {
			t.Fatalf("class %d, with the floor %+v", class, Floor(class))
		}
	})
}

func TestAFloorIsTheLeastOfItsClass(t *testing.T) {
	for class := range Classes {
		floor := Floor(class)
		if ClassOf(floor) != class {
			t.Errorf("the floor of class %d, %+v, is in class %d", class, floor, ClassOf(floor))
		}
		for _, step := range []schema.Resources{{Cores: 1}, {Memory: 1}, {GPUs: 1}} {
			if less := Minus(floor, step); less != floor && less.Cores > 0 && ClassOf(less) == class {
				t.Errorf("%+v is in class %d, below its floor", less, class)
			}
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
