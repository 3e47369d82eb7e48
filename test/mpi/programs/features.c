/* Tries each feature that is named in the arguments. Rank 0 prints whether it works on all ranks. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

static int rank, size;

static int sums_right(MPI_Comm comm) {
  int one = 1, sum = 0, members = -1;
  MPI_Comm_size(comm, &members);
  return !MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, comm) && sum == members && members == size;
}

static int universe(void) {
  int *value, has;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, &value, &has);
  return has && *value == size;
}

static int windows(void) {
  int *mine, theirs = -1;
  MPI_Win window;
  MPI_Alloc_mem(sizeof(int), MPI_INFO_NULL, &mine);
  *mine = rank;
  if (MPI_Win_create(mine, sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &window)) return 0;
  MPI_Win_fence(0, window);
  MPI_Get(&theirs, 1, MPI_INT, (rank + 1) % size, 0, 1, MPI_INT, window);
  MPI_Win_fence(0, window);
  return !MPI_Win_free(&window) && theirs == (rank + 1) % size;
}

static int files(void) {
  int theirs = -1;
  MPI_File file;
  if (MPI_File_open(MPI_COMM_WORLD, "shared", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file)) return 0;
  MPI_File_write_at_all(file, rank * sizeof(int), &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_sync(file);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_File_sync(file);
  MPI_File_read_at_all(file, (rank + 1) % size * sizeof(int), &theirs, 1, MPI_INT, MPI_STATUS_IGNORE);
  return !MPI_File_close(&file) && theirs == (rank + 1) % size;
}

static int intercomm(void) {
  MPI_Comm half, between, merged;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
  return !MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - rank % 2, 7, &between) &&
         !MPI_Intercomm_merge(between, rank % 2, &merged) && sums_right(merged);
}

static int names(void) {
  char name[32], port[MPI_MAX_PORT_NAME];
  sprintf(name, "service%d", rank);
  if (MPI_Publish_name(name, MPI_INFO_NULL, name)) return 0;
  MPI_Barrier(MPI_COMM_WORLD);
  sprintf(name, "service%d", (rank + 1) % size);
  return !MPI_Lookup_name(name, MPI_INFO_NULL, port) && !strcmp(port, name);
}

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
static int sessions(void) {
  MPI_Session session;
  MPI_Group group;
  MPI_Comm comm, copy;
  return !MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session) &&
         !MPI_Group_from_session_pset(session, "mpi://WORLD", &group) &&
         !MPI_Comm_create_from_group(group, "all", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm) &&
         sums_right(comm) && !MPI_Comm_dup(comm, &copy) && sums_right(copy) && !MPI_Comm_free(&copy) &&
         !MPI_Comm_free(&comm) && !MPI_Group_free(&group) && !MPI_Session_finalize(&session);
}

static int psets(void) {
  MPI_Session session;
  int count = 0;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
  int error = MPI_Session_get_num_psets(session, MPI_INFO_NULL, &count);
  return !MPI_Session_finalize(&session) && !error && count >= 2;
}
#else
static int sessions(void) { return 0; }
static int psets(void) { return 0; }
#endif

static const struct {
  const char *name;
  int (*works)(void);
} FEATURES[] = {{"universe", universe}, {"windows", windows}, {"files", files},       {"intercomm", intercomm},
                {"names", names},       {"sessions", sessions}, {"psets", psets}};

/* `without-init SIZE` tries a session in a program that never calls MPI_Init. */
int main(int argc, char **argv) {
  if (argc == 3 && !strcmp(argv[1], "without-init")) {
    sscanf(argv[2], "%d", &size);
    return !sessions();
  }
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  for (int arg = 1; arg < argc; arg++) {
    for (size_t at = 0; at < sizeof FEATURES / sizeof *FEATURES; at++) {
      if (strcmp(argv[arg], FEATURES[at].name)) continue;
      int works = FEATURES[at].works();
      MPI_Allreduce(MPI_IN_PLACE, &works, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
      if (rank == 0) printf("%s %s\n", argv[arg], works ? "works" : "fails");
      fflush(stdout);
    }
  }
  MPI_Finalize();
  return 0;
}
