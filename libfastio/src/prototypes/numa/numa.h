/* What libfastio reads of the machine's layout in libnuma.so.1. */
#ifndef FASTIO_PROTOTYPES_NUMA_H
#define FASTIO_PROTOTYPES_NUMA_H

extern struct bitmask *numa_all_cpus_ptr;

int numa_bitmask_isbitset(const struct bitmask *mask, unsigned bit);
int numa_max_node(void);

#endif
