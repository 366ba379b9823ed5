package slots

import (
	"time"

	"salvo/schema"
)

// Pending describes the tasks of one queue to whoever sizes the fleet.
type Pending struct {
	Queue  int
	Demand Demand // covers those that are published, and else is the least that the queue has had
	// Sizes tells in what proportions the tasks that are not published ask for what. It is empty unless the job has a pool.
	Sizes   []SizeCount
	Waiting uint64 // tasks that lack nothing but a worker's room
	Open    bool   // some task is published or running
	Served  bool   // the workers that are there can run them

	Ended int           // attempts
	Each  time.Duration // how long the last of those took
}

// SizeCount is how many tasks one demand covers.
type SizeCount struct {
	Demand
	Tasks uint64
}

// Offer describes a worker to whoever sizes the fleet.
type Offer struct {
	Lineage        string
	Active         bool // it is there, and takes tasks
	OnlyGPUs       bool // as in Supply
	Worked         bool // it has started a task
	Capacity, Busy schema.Resources
	Deadline       time.Time // of its own batch job; zero for none
}
