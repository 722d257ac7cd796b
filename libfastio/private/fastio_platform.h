/* What pyfastio asks of the system beyond fastio.h. Private: free to change in any release. */
#ifndef FASTIO_PLATFORM_H
#define FASTIO_PLATFORM_H

#include "fastio.h"

/* How many CPUs of `node` the process's affinity includes. 0 where NUMA is not available. */
FASTIO_API int32_t fastio_numa_cpu_count(int32_t node);

/* The machine's memory in bytes, or the process's limit on address space if that is less. */
FASTIO_API uint64_t fastio_memory_size(void);

/* Unix only. fastio_shared_create, always with a POSIX name. */
FASTIO_API int32_t fastio_shared_create_posix(size_t size, fastio_shared **shared,
                                              fastio_error *error);

/* Unix only. Removes a POSIX name. Mappings stay valid. */
FASTIO_API void fastio_shared_unlink(const char *name);

/* Linux only. Moves shared memory to huge pages, and tells whether it could (since Linux 6.1). */
FASTIO_API int32_t fastio_linux_use_huge_pages(void *data, size_t size);

/* Windows only. The CPUs that the process's affinity and its job's rate limit leave it. */
FASTIO_API int32_t fastio_windows_usable_cpus(void);

#endif
