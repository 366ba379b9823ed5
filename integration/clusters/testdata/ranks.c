// An MPI program whose ranks each print "RANK/SIZE@HOST" once all have met. Given a
// file's name, each then adds a line to "marks" and waits for that file, deaf to TERM.
//
// It declares what it uses of mpi.h, so that the libraries' development packages are not needed.
#include <signal.h>
#include <stdio.h>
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
	return MPI_Finalize();
}
