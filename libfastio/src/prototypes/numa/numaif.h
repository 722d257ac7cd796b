/* The system calls that libfastio makes through libnuma.so.1. The kernel defines their flags. */
#ifndef FASTIO_PROTOTYPES_NUMAIF_H
#define FASTIO_PROTOTYPES_NUMAIF_H

#include <linux/mempolicy.h>

long get_mempolicy(int *mode, unsigned long *nodes, unsigned long bits, void *address,
                   unsigned flags);
long set_mempolicy(int mode, const unsigned long *nodes, unsigned long bits);
long mbind(void *start, unsigned long size, int mode, const unsigned long *nodes,
           unsigned long bits, unsigned flags);
long move_pages(int process, unsigned long count, void **pages, const int *targets, int *found,
                int flags);

#endif
