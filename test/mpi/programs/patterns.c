/* Prints what each rank gets from four patterns of communication, and where MPI thinks that it is. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  int rank, size, sum, left, half_sum, half_rank, node_size, *appnum, has_appnum;
  MPI_Comm half, node;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &appnum, &has_appnum);

  int square = (rank + 1) * (rank + 1);
  MPI_Allreduce(&square, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Sendrecv(&square, 1, MPI_INT, (rank + 1) % size, 0, &left, 1, MPI_INT, (rank + size - 1) % size, 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);

  int *out = malloc(size * sizeof(int)), *in = malloc(size * sizeof(int));
  for (int peer = 0; peer < size; peer++) out[peer] = 100 * rank + peer;
  MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, MPI_COMM_WORLD);

  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
  MPI_Comm_rank(half, &half_rank);
  MPI_Allreduce(&rank, &half_sum, 1, MPI_INT, MPI_SUM, half);
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  MPI_Comm_size(node, &node_size);

  printf("{\"rank\":%d,\"size\":%d,\"host\":\"%s\",\"program\":%d,\"nodeSize\":%d,", rank, size,
         getenv("RADIXRUN_HOST"), has_appnum ? *appnum : -1, node_size);
  printf("\"sum\":%d,\"left\":%d,\"halfRank\":%d,\"halfSum\":%d,\"all\":[", sum, left, half_rank, half_sum);
  for (int peer = 0; peer < size; peer++) printf(peer ? ",%d" : "%d", in[peer]);
  printf("]}\n");
  MPI_Finalize();
  return 0;
}
