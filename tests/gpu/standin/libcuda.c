/* NVIDIA's bindings look every driver function up by name. driver.py supplies the functions. */

#include <stddef.h>
#include <stdint.h>

static void *(*find)(const char *name);

void standin_set_finder(void *(*finder)(const char *name)) { find = finder; }

/* As with a driver that is too old for it, the bindings raise on a call to a missing function. */
int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags,
                        int *status) {
    (void)version, (void)flags;
    *function = find(name);
    if (status) *status = *function == NULL;
    return 0;
}
