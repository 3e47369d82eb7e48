/* Solves a linear system by Jacobi iteration, and outlives its ranks and hosts. It needs Open MPI 5.
 *
 *   mpicc ulfm-solver.c -o ulfm-solver -lm
 *   radixrun --local-hosts 4 --with-ft ulfm --success any --chaos rank@3s ./ulfm-solver [STEPS [PAUSE_MS [respawn]]]
 *
 * Each rank computes some rows of the next iterate, and an allreduce gives all of it to everyone. So any
 * survivor holds the whole state: after a failure the survivors share the rows out anew and repeat the step. With
 * `respawn` they first spawn as many ranks as were lost, and hand them the state.
 */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <mpi-ext.h>

enum { N = 256 };

struct state {
  int step, full_size;
  double x[N];
};

/* The matrix has 3 on its diagonal and -1 beside it. The right-hand side is chosen to give this solution. */
static double solution(int row) { return row < 0 || row >= N ? 0 : 1 + row % 7; }

static double right_side(int row) { return 3 * solution(row) - solution(row - 1) - solution(row + 1); }

static int rank_in(MPI_Comm comm) {
  int rank;
  MPI_Comm_rank(comm, &rank);
  return rank;
}

static int size_of(MPI_Comm comm) {
  int size;
  MPI_Comm_size(comm, &size);
  return size;
}

static int relax(MPI_Comm comm, const double *x, double *next) {
  memset(next, 0, N * sizeof *next);
  for (int row = rank_in(comm); row < N; row += size_of(comm)) {
    next[row] = (right_side(row) + (row > 0 ? x[row - 1] : 0) + (row < N - 1 ? x[row + 1] : 0)) / 3;
  }
  return MPI_Allreduce(MPI_IN_PLACE, next, N, MPI_DOUBLE, MPI_SUM, comm);
}

/* A collective can fail on some ranks and succeed on others, so a step counts only if all agree that it did. */
static int all_succeeded(MPI_Comm comm, int error) {
  /* Frees the ranks that still wait for this one. */
  if (error != MPI_SUCCESS) MPIX_Comm_revoke(comm);
  int succeeded = error == MPI_SUCCESS;
  return MPIX_Comm_agree(comm, &succeeded) == MPI_SUCCESS && succeeded;
}

static void drop_the_dead(MPI_Comm *comm) {
  MPI_Comm survivors;
  if (MPIX_Comm_shrink(*comm, &survivors) != MPI_SUCCESS) MPI_Abort(MPI_COMM_WORLD, 2);
  MPI_Comm_set_errhandler(survivors, MPI_ERRORS_RETURN);
  if (*comm != MPI_COMM_WORLD) MPI_Comm_free(comm);
  *comm = survivors;
}

/* Makes one communicator of the survivors and their replacements, who get the state. Returns whether all that worked. */
static int unite(MPI_Comm *between, int is_new, MPI_Comm *all, struct state *state) {
  MPI_Comm_set_errhandler(*between, MPI_ERRORS_RETURN);
  int error = MPI_Intercomm_merge(*between, is_new, all);
  if (error != MPI_SUCCESS) MPIX_Comm_revoke(*between);
  MPI_Comm_free(between);
  if (error != MPI_SUCCESS) return 0;
  MPI_Comm_set_errhandler(*all, MPI_ERRORS_RETURN);
  return all_succeeded(*all, MPI_Bcast(state, sizeof *state, MPI_BYTE, 0, *all));
}

/* If that fails, as it does for want of a free slot, the survivors go on by themselves. */
static void replace_the_dead(MPI_Comm *comm, char **argv, struct state *state) {
  MPI_Comm between, all;
  int error = MPI_Comm_spawn(argv[0], argv + 1, state->full_size - size_of(*comm), MPI_INFO_NULL, 0, *comm, &between,
                             MPI_ERRCODES_IGNORE);
  int is_united = error == MPI_SUCCESS && unite(&between, 0, &all, state);
  if (!all_succeeded(*comm, is_united ? MPI_SUCCESS : MPI_ERR_SPAWN)) return drop_the_dead(comm);
  MPI_Comm_free(comm);
  *comm = all;
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int steps = argc > 1 ? atoi(argv[1]) : 100;
  int pause_ms = argc > 2 ? atoi(argv[2]) : 50;
  int respawns = argc > 3 && !strcmp(argv[3], "respawn");
  MPI_Comm comm = MPI_COMM_WORLD, parents;
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  setvbuf(stdout, NULL, _IOLBF, 0);

  struct state state = {.full_size = size_of(comm)};
  double *x = state.x, next[N];
  MPI_Comm_get_parent(&parents);
  if (parents != MPI_COMM_NULL && !unite(&parents, 1, &comm, &state)) return 1;
  while (state.step < steps) {
    if (all_succeeded(comm, relax(comm, x, next))) {
      memcpy(x, next, sizeof next);
      if (state.step++ % 20 == 0 && rank_in(comm) == 0) printf("step %d on %d ranks\n", state.step, size_of(comm));
      usleep(1000 * pause_ms);
    } else {
      drop_the_dead(&comm);
      if (rank_in(comm) == 0) printf("a failure in step %d leaves %d ranks\n", state.step + 1, size_of(comm));
      if (respawns && size_of(comm) < state.full_size) replace_the_dead(&comm, argv, &state);
    }
  }

  double error = 0, sum = 0;
  for (int row = 0; row < N; row++) {
    error = fmax(error, fabs(x[row] - solution(row)));
    sum += x[row];
  }
  if (rank_in(comm) == 0) printf("sum %.6f, error %.1e, on %d ranks\n", sum, error, size_of(comm));
  MPI_Finalize();
  return error < 1e-6 ? 0 : 1;
}
