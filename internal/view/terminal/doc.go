// Package terminal shows a job as text. One value, Status, stands behind the job
// log, the closing summary, salvo status and the dashboard. The package also has
// the progress bar, the table of tasks, and FollowOutput for --print. Users' text
// in a view passes through Printable, so that it cannot steer a terminal.
//
// cli, the coordinator and the dashboard call it. A Meter is safe for concurrent
// use. Every other writer belongs to one goroutine.
package terminal
