// An MPI program whose ranks each print "RANK/SIZE@HOST" once all have met. Given a
// file's name, each then adds a line to "marks" and waits for that file, deaf to TERM.
//
// It declares what it uses of mpi.h, so that the libraries' development packages are not needed.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef OPEN_MPI
typedef void *MPI_Comm;
extern char ompi_mpi_comm_world[];
#define MPI_COMM_WORLD ompi_mpi_comm_world
#else
typedef int MPI_Comm;
#define MPI_COMM_WORLD 0x44000000
#endif
int MPI_Init(int *, char ***), MPI_Finalize(void), MPI_Barrier(MPI_Comm);
int MPI_Comm_rank(MPI_Comm, int *), MPI_Comm_size(MPI_Comm, int *);

int main(int argc, char **argv) {
	int rank, size;
	char host[256];
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	gethostname(host, sizeof host);
	MPI_Barrier(MPI_COMM_WORLD);
	printf("%d/%d@%s\n", rank, size, host);
	fflush(stdout);
	if (argc > 1) {
		signal(SIGTERM, SIG_IGN);
		FILE *marks = fopen("marks", "a");
		fprintf(marks, "+ %s\n", host);
		fclose(marks);
		while (access(argv[1], F_OK) != 0) usleep(50000);
	}
#ifdef OPEN_MPI
	return MPI_Finalize();
#else
	// Over TCP, MPICH 4.0 often hangs in MPI_Finalize. So the ranks take leave of their launcher themselves.
	const char *steps[] = {"barrier_in", "finalize"};
	for (int i = 0, launcher = atoi(getenv("PMI_FD")); i < 2; i++) {
		char answer[256];
		if (dprintf(launcher, "cmd=%s\n", steps[i]) < 0 || read(launcher, answer, sizeof answer) <= 0) return 1;
	}
	_exit(0);
#endif
}
