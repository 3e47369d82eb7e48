/* Makes the calls of an MPI library that is built with Slurm's PMI-2, and prints what it learns. */
#include <slurm/pmi2.h>
#include <stdio.h>

#define MUST(call) \
  if ((call) != PMI2_SUCCESS) return printf("%s failed\n", #call), 1

static int spawn(const char *self) {
  char job[256];
  int errors[2];
  MUST(PMI2_Job_Spawn(1, &self, (int[]){1}, (const char **[]){(const char *[]){"a;b"}}, (int[]){2}, (int[]){0}, NULL, 0,
                      NULL, job, sizeof job, errors));
  return PMI2_Finalize();
}

int main(int argc, char **argv) {
  int spawned, size, rank, program, found, length, place, ring_size;
  char job[256], key[32], own[32], next[1024], mapping[1024], shared[1024], left[64], right[64], port[256];
  MUST(PMI2_Init(&spawned, &size, &rank, &program));
  if (spawned) return printf("child %d of %d with %s\n", rank, size, argv[1]), PMI2_Finalize();
  if (argc > 1) return spawn(argv[0]);
  MUST(PMI2_Job_GetId(job, sizeof job));
  MUST(PMI2_Info_GetJobAttr("PMI_process_mapping", mapping, sizeof mapping, &found));
  sprintf(key, "key%d", rank);
  sprintf(own, "a;b=%d", rank);
  MUST(PMI2_KVS_Put(key, own));
  if (rank == 0) MUST(PMI2_Nameserv_publish("ocean", NULL, "port"));
  MUST(PMI2_KVS_Fence());
  sprintf(key, "key%d", (rank + 1) % size);
  MUST(PMI2_KVS_Get(job, PMI2_ID_NULL, key, next, sizeof next, &length));
  MUST(PMI2_Nameserv_lookup("ocean", NULL, port, sizeof port));
  sprintf(own, "r%d", rank);
  if (rank % 2 == 0) MUST(PMI2_Info_PutNodeAttr("segment", own));
  MUST(PMI2_Info_GetNodeAttr("segment", shared, sizeof shared, &found, 1));
  MUST(PMIX_Ring(own, &place, &ring_size, left, right, sizeof left));
  if (rank == 0) MUST(PMI2_Nameserv_unpublish("ocean", NULL));
  printf("%d of %d: %s %s %s %s %s<%d>%s\n", rank, size, mapping, next, port, shared, left, place, right);
  return PMI2_Finalize();
}
