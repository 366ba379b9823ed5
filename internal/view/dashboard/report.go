package dashboard

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"salvo/internal/input/names"
	"salvo/internal/store/query"
	"salvo/internal/store/tally"
	"salvo/internal/store/tasklog"
	"salvo/internal/view/terminal"
	"salvo/schema"
)

const reportTasks = 500

// The bytes of JSON that each list in a report may take. With the page itself
// they keep a report under 2 MB, whatever the tasks hold.
const (
	groupsBudget = 300_000
	nodesBudget  = 600_000
	tasksBudget  = 800_000
)

// Report is the page of a job at one moment, needing no server and no network.
type Report struct {
	HTML   string
	Failed uint64 // tasks
	Listed int    // of those, with their output
}

type reportData struct {
	overview
	Written    time.Time    `json:"written"`
	MoreGroups int          `json:"more_groups"` // left out
	MoreNodes  int          `json:"more_nodes"`
	Tasks      []failedTask `json:"tasks"`
	ListAll    string       `json:"list_all"` // the command
}

type failedTask struct {
	detail
	Cause string `json:"cause"`
	Stage string `json:"stage"`
	turn  int    // its place within its group
}

// NewReport describes a job as it is now.
func NewReport(ctx context.Context, source Source) (Report, error) {
	j := newJob(source)
	o, err := j.overview(ctx)
	if err != nil {
		return Report{}, err
	}
	data := reportData{overview: o, Written: time.Now(), ListAll: terminal.Command("tasks", j.path, "--failed")}
	data.Groups, data.Nodes = within(groupsBudget, o.Groups), within(nodesBudget, o.Nodes)
	data.MoreGroups = len(o.Groups) - len(data.Groups)
	data.MoreNodes = len(o.Nodes) - len(data.Nodes)
	if data.Tasks, err = j.sampleFailures(ctx, data.Groups); err != nil {
		return Report{}, err
	}
	text, err := json.Marshal(data)
	if err != nil {
		return Report{}, err
	}
	return Report{HTML: reportPage().html(text), Failed: o.Failed, Listed: len(data.Tasks)}, nil
}

// sampleFailures returns, in id order, the first tasks of each group. The
// groups take turns, so that a rare cause is not crowded out by a common one.
func (j *job) sampleFailures(ctx context.Context, groups []terminal.Group) ([]failedTask, error) {
	chosen, err := chooseFailures(j.tally, groups) // the tally that gave the groups
	if err != nil || len(chosen) == 0 {
		return []failedTask{}, err
	}
	var q query.Query
	for id := range chosen {
		q.Filter.IDs = append(q.Filter.IDs, schema.Range{First: id, Last: id})
	}
	pack := tasklog.NewPack(j.Dir.Files().Pack)
	defer pack.Close()
	tasks := []failedTask{}
	err = j.log.Each(ctx, tally.Scope{}, q, func(r *schema.Result) error {
		if t := chosen[r.ID]; r.Status != schema.Success { // a live job may have mended it since
			t.detail, t.Stage = newDetail(r, pack, reportRoom), clip(names.Stage(r.Name), reportRoom.text)
			tasks = append(tasks, t)
		}
		return nil
	})
	slices.SortStableFunc(tasks, func(a, b failedTask) int { return cmp.Compare(a.turn, b.turn) })
	tasks = within(tasksBudget, tasks)
	slices.SortFunc(tasks, func(a, b failedTask) int { return cmp.Compare(a.ID, b.ID) })
	return tasks, err
}

func chooseFailures(t *tally.Tally, groups []terminal.Group) (map[uint64]failedTask, error) {
	members := make([][]uint32, len(groups))
	for i, g := range groups {
		ids, err := t.CauseIDs([]string{g.Key})
		if err != nil {
			return nil, err
		}
		first := make([]uint32, reportTasks)
		members[i] = first[:ids.ManyIterator().NextMany(first)]
	}
	chosen := map[uint64]failedTask{}
	for turn := range reportTasks {
		for i, ids := range members {
			if turn < len(ids) && len(chosen) < reportTasks {
				chosen[uint64(ids[turn])] = failedTask{Cause: groups[i].Key, turn: turn}
			}
		}
	}
	return chosen, nil
}

// within returns the first items, as many as fit in a budget of JSON.
func within[T any](budget int, items []T) []T {
	for i, item := range items {
		text, _ := json.Marshal(item) // an error shows when the whole is marshalled
		if budget -= len(text) + len(","); budget < 0 {
			return items[:i]
		}
	}
	return items
}
