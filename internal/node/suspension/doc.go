// Package suspension measures the time for which this process could not run, so that
// limits on running time can leave it out. The worker uses it for a task's maxtime and
// grace, and both it and the coordinator for the walltime.
//
// A process is not told that it was suspended: STOP cannot be caught, and a frozen cgroup
// gets no signal at all. So a timer, which starts at the first use, looks at the
// clock at short intervals, and takes a long gap between two looks for a suspension.
//
// Everything here is safe for concurrent use.
package suspension
