/* Usage: crowded ping-pong|allreduce ROUNDS. Rank 0 prints the microseconds that a round took on the slowest rank. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
  int rank, size, rounds = atoi(argv[2]), is_pairwise = !strcmp(argv[1], "ping-pong"), count = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Barrier(MPI_COMM_WORLD);
  double seconds = -MPI_Wtime();
  for (int round = 0; round < rounds; round++) {
    if (is_pairwise) {
      if (rank % 2) MPI_Recv(&count, 1, MPI_INT, rank ^ 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      count += rank % 2;
      MPI_Send(&count, 1, MPI_INT, rank ^ 1, 0, MPI_COMM_WORLD);
      if (rank % 2 == 0) MPI_Recv(&count, 1, MPI_INT, rank ^ 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
      int sum = 1;
      MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
      count += sum / size;
    }
  }
  seconds += MPI_Wtime();
  MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  if (rank == 0) printf("%f of %d\n", 1e6 * seconds / rounds, size);
  MPI_Finalize();
  return count != rounds;
}
