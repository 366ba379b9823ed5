package schema

import "testing"

func TestRanksAddUpTheirResources(t *testing.T) {
	rank := Resources{Cores: 2, Memory: 3, Needs: AmountsOf(Amount{Name: "scratch", N: 5})}
	if got, want := rank.Times(4), (Resources{Cores: 8, Memory: 12, Needs: "scratch=20"}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	for ranks, want := range map[int]string{1: "1/3", 2: "2/3", 3: "1", 4: "2", 6: "2"} {
		if got := (Resources{GPUShare: ShareOf(1, 3)}).Times(ranks).GPUText(); got != want {
			t.Errorf("%d ranks of gpus=1/3 take %s, want %s", ranks, got, want)
		}
	}
}
