/* In the first attempt, rank 1 goes wrong as argv[1] says, while the others wait for it in a barrier. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
  int rank = atoi(getenv("RADIXRUN_RANK")), attempt = atoi(getenv("RADIXRUN_ATTEMPT"));
  const char *fault = rank == 1 && attempt == 1 ? argv[1] : "";
  int code = argc > 2 ? atoi(argv[2]) : 0;

  if (!strcmp(fault, "before-init")) return code;
  MPI_Init(&argc, &argv);
  if (!strcmp(fault, "abort")) MPI_Abort(MPI_COMM_WORLD, code);
  if (!strcmp(fault, "no-finalize")) return code;
  if (!strcmp(fault, "killed")) raise(SIGKILL);
  if (!strcmp(argv[1], "unfinished-survivor")) {
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) raise(SIGKILL);
    return MPI_Barrier(MPI_COMM_WORLD) == MPI_SUCCESS;
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  if (!strcmp(fault, "after-finalize")) return code;
  printf("rank %d finished attempt %d\n", rank, attempt);
  return 0;
}
