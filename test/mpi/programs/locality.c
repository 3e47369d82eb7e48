/* Open MPI: rank 0 prints the size of its communicator after a split by each part of the machine. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
  const struct {
    const char *name;
    int type;
  } PARTS[] = {{"socket", OMPI_COMM_TYPE_SOCKET}, {"numa", OMPI_COMM_TYPE_NUMA}, {"l3", OMPI_COMM_TYPE_L3CACHE},
               {"core", OMPI_COMM_TYPE_CORE}};
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (size_t at = 0; at < sizeof PARTS / sizeof *PARTS; at++) {
    MPI_Comm part;
    MPI_Comm_split_type(MPI_COMM_WORLD, PARTS[at].type, 0, MPI_INFO_NULL, &part);
    MPI_Comm_size(part, &size);
    if (rank == 0) printf("%s %d\n", PARTS[at].name, size);
  }
  return MPI_Finalize();
}
