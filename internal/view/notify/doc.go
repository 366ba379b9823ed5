// Package notify runs the user's --notify command when a job ends or stops.
//
// cli calls it once the coordinator has returned. It keeps no state.
package notify
