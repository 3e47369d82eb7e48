/* Two ranks. In the first attempt, rank 1 goes wrong as argv[1] says, with the code in argv[2]. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *fault;

static int is(const char *name) { return !strcmp(fault, name); }

/* Rank 1 goes on only once rank 0 is out of MPI for good, so that rank 0 cannot fail first and hide the cause. */
static void leave_rank_0_waiting(int rank) {
  int word = 0;
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1) {
    MPI_Recv(&word, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return;
  }
  MPI_Send(&word, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
  for (;;) pause();
}

int main(int argc, char **argv) {
  int rank = atoi(getenv("RADIXRUN_RANK")), attempt = atoi(getenv("RADIXRUN_ATTEMPT"));
  int code = argc > 2 ? atoi(argv[2]) : 0;
  fault = attempt == 1 ? argv[1] : "none";

  if (rank == 1 && is("before-init")) return code;
  MPI_Init(&argc, &argv);
  if (is("abort") || is("no-finalize") || is("killed")) leave_rank_0_waiting(rank);
  if (is("abort")) MPI_Abort(MPI_COMM_WORLD, code);
  if (is("no-finalize")) return code;
  if (is("killed")) raise(SIGKILL);
  if (is("unfinished-survivor")) {
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) raise(SIGKILL);
    return MPI_Barrier(MPI_COMM_WORLD) == MPI_SUCCESS;
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  if (rank == 1 && is("after-finalize")) return code;
  printf("rank %d finished attempt %d\n", rank, attempt);
  return 0;
}
