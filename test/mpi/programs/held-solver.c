/* The ULFM example, in which rank 4 stops itself at its second step. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static int pause_or_hold(useconds_t time) {
  static int steps;
  if (++steps == 2 && atoi(getenv("RADIXRUN_RANK")) == 4) raise(SIGSTOP);
  return usleep(time);
}

#define usleep pause_or_hold
#include "../../../examples/mpi/ulfm-solver.c"
