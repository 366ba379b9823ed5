package slots

import (
	"time"

	"salvo/schema"
)

// Pending describes the tasks of one queue to whoever sizes the fleet.
type Pending struct {
	Queue   int
	Largest Demand // covers each task that the queue has had
	Waiting uint64 // tasks that lack nothing but a worker's room
	Open    bool   // some task is published or running
	Served  bool   // the workers that are there can run them

	Ended int           // attempts
	Each  time.Duration // how long the last of those took
}

// Offer describes a worker to whoever sizes the fleet.
type Offer struct {
	Lineage        string
	Active         bool // it is there, and takes tasks
	Worked         bool // it has started a task
	Capacity, Busy schema.Resources
	Deadline       time.Time // of its own batch job; zero for none
}
