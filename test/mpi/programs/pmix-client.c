/* Makes the calls with which MPICH starts when it is built with PMIx, and prints what it learns. */
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static pmix_value_t *get(const pmix_proc_t *owner, const char *key) {
  pmix_value_t *value;
  if (PMIx_Get(owner, key, NULL, 0, &value) == PMIX_SUCCESS) return value;
  printf("no %s\n", key);
  exit(1);
}

static void put_and_fence(const pmix_proc_t *all, const char *key, char *text) {
  if (text) PMIx_Put(PMIX_GLOBAL, key, &(pmix_value_t){.type = PMIX_STRING, .data.string = text});
  if (text) PMIx_Commit();
  PMIx_Fence(all, 1, NULL, 0);
}

/* As Open MPI 6 makes a communicator: each rank gives its local context id, and reads those of the others. */
static size_t local_id_of(const pmix_proc_t *peer, const pmix_proc_t *all, size_t own) {
  pmix_info_t inner, given[2], *results, qualifier;
  size_t count, id = 0;
  PMIx_Info_load(&inner, "pmix.grp.lclid", &own, PMIX_SIZE);
  PMIx_Info_load(&given[0], PMIX_GROUP_ASSIGN_CONTEXT_ID, NULL, PMIX_BOOL);
  PMIx_Info_load(&given[1], "pmix.grp.info", &(pmix_data_array_t){PMIX_INFO, 1, &inner}, PMIX_DATA_ARRAY);
  if (PMIx_Group_construct("all", all, 1, given, 2, &results, &count) != PMIX_SUCCESS) exit(1);
  while (count--)
    if (!strcmp(results[count].key, PMIX_GROUP_CONTEXT_ID)) id = results[count].value.data.size;
  PMIx_Info_load(&qualifier, PMIX_GROUP_CONTEXT_ID, &id, PMIX_SIZE);
  qualifier.flags |= PMIX_INFO_QUALIFIER;
  pmix_value_t *value;
  return PMIx_Get(peer, "pmix.grp.lclid", &qualifier, 1, &value) == PMIX_SUCCESS ? value->data.size : 0;
}

int main(int argc, char **argv) {
  pmix_proc_t self, all, first, *peers;
  size_t count;
  char *nodes;
  if (PMIx_Init(&self, NULL, 0) != PMIX_SUCCESS) return 1;
  all = first = self;
  all.rank = PMIX_RANK_WILDCARD;
  first.rank = 0;
  put_and_fence(&all, "address", self.rank == 0 ? "first" : "other");
  put_and_fence(&all, "later", self.rank == 1 ? "second" : NULL);
  printf("%d: %s", self.rank, get(&all, PMIX_ANL_MAP)->data.string);
  if (PMIx_Resolve_nodes(self.nspace, &nodes) != PMIX_SUCCESS) return 2;
  for (char *node = strtok(nodes, ","); node; node = strtok(NULL, ",")) {
    if (PMIx_Resolve_peers(node, self.nspace, &peers, &count) != PMIX_SUCCESS) return 3;
    printf(" %s", node);
    for (size_t at = 0; at < count; at++) printf(":%d", peers[at].rank);
  }
  printf(" %s", get(&first, "address")->data.string);
  printf(" %s", get(NULL, "later")->data.string);
  if (argc > 1 && !strcmp(argv[1], "group")) printf(" id %zu", local_id_of(&first, &all, 40 + self.rank));
  puts("");
  PMIx_Fence(&all, 1, NULL, 0);
  return PMIx_Finalize(NULL, 0);
}
