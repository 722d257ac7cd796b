/* Functions of kernel32 that Microsoft's headers declare and Wine's do not. */
struct _GROUP_AFFINITY;

int GetNumaHighestNodeNumber(unsigned long *highest);
int GetThreadGroupAffinity(void *thread, struct _GROUP_AFFINITY *cpus);
int SetThreadGroupAffinity(void *thread, const struct _GROUP_AFFINITY *cpus,
                           struct _GROUP_AFFINITY *earlier);
