/* Reading many small files whole. */
#include <string.h>

#include "error.h"
#include "fastio_io.h"
#include "file.h"
#include "pace.h"

static int holds(const fastio_strings *strings, int64_t id) {
    if (id < 0 || (uint64_t)id >= strings->count) return 0;
    int64_t start = strings->bounds[id], end = strings->bounds[id + 1];
    return 0 <= start && start <= end && (uint64_t)end <= strings->size;
}

int32_t fastio_join_paths(const char *root, const fastio_strings *names, const int64_t *ids,
                          size_t count, char *dest, size_t capacity, int64_t *paths, size_t *size,
                          fastio_error *error) {
    if (!root || !names || !size || (count && (!ids || !paths)) || (capacity && !dest))
        return fastio__fail_null(error);
    size_t root_size = strlen(root);
    *size = 0;
    for (size_t i = 0; i < count; i++) {
        if (!holds(names, ids[i])) {
            fastio__fail(error, FASTIO_ERROR_ARGUMENT, "there is no name %lld", (long long)ids[i]);
            return fastio__fail_at(error, FASTIO_ERROR_ARGUMENT, i);
        }
        const int64_t *bounds = names->bounds + ids[i];
        size_t start = *size, name_size = (size_t)(bounds[1] - bounds[0]);
        *size += root_size + name_size + 1;
        if (*size > capacity) continue;
        char *path = dest + start;
        memcpy(path, root, root_size);
        if (name_size) memcpy(path + root_size, names->data + bounds[0], name_size);
        path[root_size + name_size] = 0;
        paths[i] = (int64_t)(uintptr_t)path;
    }
    if (*size <= capacity) return FASTIO_OK;
    return fastio__fail(error, FASTIO_ERROR_CAPACITY, "no room for the paths");
}

static int32_t read_whole_file(fastio_whole_file *entry, char *arena, size_t used, size_t capacity,
                               fastio__prober *prober, fastio_error *error) {
    fastio_file *file = NULL;
    int32_t status = fastio_file_open(entry->path, &file, error);
    if (status) return status;
    fastio__probe(prober, file, 0);
    entry->offset = used;
    entry->size = fastio__size_at_open(file);
    if (entry->size > capacity - used) {
        status = fastio__fail(error, FASTIO_ERROR_CAPACITY, "no room for a file of %llu bytes",
                              (unsigned long long)entry->size);
    } else if (entry->size > 0) {
        fastio_range whole = {0, entry->size, arena + used};
        status = fastio_pread_batch(file, &whole, 1, error);
    }
    fastio_file_close(file);
    return status;
}

int32_t fastio_read_files(fastio_whole_file *files, size_t count, void *arena, size_t capacity,
                          fastio_pace *pace, fastio_error *error) {
    if ((!files && count) || (!arena && capacity)) return fastio__fail_null(error);
    fastio__prober prober = fastio__prober_for(pace, count);
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        fastio__before_opening(&prober, i + 1);
        int32_t status = read_whole_file(&files[i], arena, used, capacity, &prober, error);
        if (status) return fastio__fail_at(error, status, i);
        used += (size_t)files[i].size;
    }
    return FASTIO_OK;
}
