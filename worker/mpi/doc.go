// Package mpi gives one attempt at an MPI task what its launchers need, and ends the ranks that
// they leave behind. It knows nothing of the job or the broker.
//
// Each worker of the attempt opens a Folder. On the first, the folder gets the host files, a
// socket, and links to this program under the names of the helpers that the task calls:
//
//	salvo-start   puts mpirun before a program that is linked with MPI
//	salvo-rsh     stands in for ssh: it has one of the attempt's workers run a command
//	srun, ssh     run the real ones, so that their ranks find each other and can be found
//
// The worker calls Open, Prepare, Serve and Close from the goroutine of the attempt. The
// program's main calls Helper, and the keeper EndAbandoned.
package mpi
