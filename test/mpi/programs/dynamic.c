/* Dynamic processes. The first argument names what to do, and `child` is what the spawned ranks do. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int rank, size;
static char *self;

static const char *variable(const char *name) { return getenv(name) ? getenv(name) : "-"; }

/* Returns the number of ranks on both sides, as they count themselves. */
static int count_and_part(MPI_Comm *between, int high) {
  MPI_Comm merged;
  int count = 1;
  MPI_Intercomm_merge(*between, high, &merged);
  /* Round a ring, since an allreduce over several worlds and hosts hangs in MPICH 5, under any launcher. */
  int place, all;
  MPI_Comm_rank(merged, &place);
  MPI_Comm_size(merged, &all);
  for (int hop = 1; hop < all; hop++, count++)
    MPI_Sendrecv_replace(&count, 1, MPI_INT, (place + 1) % all, 0, (place + all - 1) % all, 0, merged, MPI_STATUS_IGNORE);
  MPI_Comm_free(&merged);
  MPI_Comm_disconnect(between);
  return count;
}

static void spawn(MPI_Comm parents, const char *command, int count, char **args, MPI_Info info) {
  MPI_Comm children;
  if (MPI_Comm_spawn(command, args, count, info, 0, parents, &children, MPI_ERRCODES_IGNORE)) {
    if (rank == 0) printf("no spawn of %d\n", count);
    return;
  }
  count = count_and_part(&children, 0);
  if (rank == 0) printf("together %d\n", count);
}

static int child(const char *deed) {
  MPI_Comm parent;
  char directory[4096];
  int *program, has;
  MPI_Comm_get_parent(&parent);
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &program, &has);
  if (!strcmp(deed, "dies")) raise(SIGKILL);
  printf("child %d of %d: program %d, '%s', on %s in %s with %s\n", rank, size, has ? *program : -1, deed,
         variable("RADIXRUN_HOST"), getcwd(directory, sizeof directory), variable("GIFT"));
  count_and_part(&parent, 1);
  if (!strcmp(deed, "spawns")) spawn(MPI_COMM_WORLD, self, 1, (char *[]){"child", "grand", NULL}, MPI_INFO_NULL);
  return strcmp(deed, "fails") ? 0 : 7;
}

/* One rank with the info keys `host`, `wdir` and `env`, and two without. */
static void spawn_multiple(char *host, char *directory) {
  MPI_Comm children;
  MPI_Info infos[] = {MPI_INFO_NULL, MPI_INFO_NULL};
  MPI_Info_create(&infos[1]);
  MPI_Info_set(infos[1], "host", host);
  MPI_Info_set(infos[1], "wdir", directory);
  MPI_Info_set(infos[1], "env", "FIRST=1\nGIFT=a b");
  char **args[] = {(char *[]){"child", "two words", NULL}, (char *[]){"child", "placed", NULL}};
  MPI_Comm_spawn_multiple(2, (char *[]){self, self}, args, (int[]){2, 1}, infos, 0, MPI_COMM_WORLD, &children,
                          MPI_ERRCODES_IGNORE);
  int count = count_and_part(&children, 0);
  if (rank == 0) printf("together %d\n", count);
}

static void serve(int clients) {
  char port[MPI_MAX_PORT_NAME];
  if (rank == 0) {
    MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Publish_name("ocean", MPI_INFO_NULL, port);
    if (!MPI_Publish_name("ocean", MPI_INFO_NULL, port)) puts("published twice");
    puts("serving");
  }
  while (clients--) {
    MPI_Comm client;
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &client);
    int count = count_and_part(&client, 0);
    if (rank == 0) printf("served %d\n", count);
  }
  if (rank > 0) return;
  MPI_Unpublish_name("ocean", MPI_INFO_NULL, port);
  if (!MPI_Lookup_name("ocean", MPI_INFO_NULL, port)) puts("still published");
}

static void call(const char *deed) {
  char port[MPI_MAX_PORT_NAME];
  MPI_Comm server;
  if (MPI_Lookup_name("ocean", MPI_INFO_NULL, port)) return (void)puts("no such service");
  MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &server);
  if (!strcmp(deed, "dies")) raise(SIGKILL);
  int count = count_and_part(&server, 1);
  if (rank == 0) printf("called %d\n", count);
}

int main(int argc, char **argv) {
  int status = 0, *universe, has;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, &universe, &has);
  static char line[8192];
  setvbuf(stdout, line, _IOLBF, sizeof line);
  self = argv[0];
  for (char **arg = argv + 1; *arg; arg += 2) {
    char *args[] = {"child", arg[1], NULL};
    if (!strcmp(*arg, "child")) status = child(arg[1]);
    if (!strcmp(*arg, "one")) spawn(MPI_COMM_WORLD, self, 1, args, MPI_INFO_NULL);
    if (!strcmp(*arg, "fill")) spawn(MPI_COMM_WORLD, self, *universe - size, args, MPI_INFO_NULL);
    if (!strcmp(*arg, "overfill")) spawn(MPI_COMM_WORLD, self, *universe - size + 1, args, MPI_INFO_NULL);
    if (!strcmp(*arg, "run")) spawn(MPI_COMM_WORLD, arg[1], 1, MPI_ARGV_NULL, MPI_INFO_NULL);
    if (!strcmp(*arg, "multiple")) spawn_multiple(arg[1], "/usr");
    if (!strcmp(*arg, "serve")) serve(atoi(arg[1]));
    if (!strcmp(*arg, "call")) call(arg[1]);
  }
  MPI_Finalize();
  return status;
}
