/* Integrates 4 / (1 + x^2) over [0, 1], which gives pi. Each rank takes every size-th strip.
 *
 *   mpicc allreduce.c -o allreduce
 *   radixrun --local-hosts 4 ./allreduce
 */
#include <mpi.h>
#include <stdio.h>

enum { STRIPS = 1000000 };

int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  double share = 0, pi;
  for (int strip = rank; strip < STRIPS; strip += size) {
    double x = (strip + 0.5) / STRIPS;
    share += 4 / (1 + x * x) / STRIPS;
  }
  MPI_Allreduce(&share, &pi, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);

  printf("rank %d of %d: pi is %.9f\n", rank, size, pi);
  MPI_Finalize();
  return 0;
}
