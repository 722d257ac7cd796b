/* A section backed by the paging file. It is committed when it is created, and its name goes with
 * the last handle to it, which is the creator's: views need none. */
#include "shared.h"

#include <stdio.h>
#include <string.h>

#include "fastio_io.h"
#include "fastio_platform.h"
#include "win32.h"

#define PREFIX "Local\\fastio-"

static unsigned long long new_token(const fastio_shared *shared) {
    FILETIME date;
    LARGE_INTEGER ticks;
    GetSystemTimeAsFileTime(&date);
    QueryPerformanceCounter(&ticks);
    return fastio__shared_token(shared, GetCurrentProcessId(),
                                (uint64_t)date.dwHighDateTime << 32 | date.dwLowDateTime,
                                (uint64_t)ticks.QuadPart);
}

static int32_t map(fastio_shared *shared, HANDLE section, fastio_error *error) {
    shared->data = MapViewOfFile(section, FILE_MAP_WRITE, 0, 0, shared->size);
    return shared->data ? FASTIO_OK : fastio__fail_last(error, "cannot map shared memory");
}

uint64_t fastio_memory_size(void) {
    MEMORYSTATUSEX memory;
    memory.dwLength = sizeof memory;
    return GlobalMemoryStatusEx(&memory) ? memory.ullTotalPhys : 0;
}

static HANDLE section_named(const fastio_shared *shared) {
    const uint64_t size = shared->size;
    return CreateFileMappingA(INVALID_HANDLE_VALUE, NULL, PAGE_READWRITE, (DWORD)(size >> 32),
                              (DWORD)size, shared->name);
}

int32_t fastio__shared_create(fastio_shared *shared, fastio_error *error) {
    const uint64_t memory = fastio_memory_size();
    /* Windows would first try to grow the paging file. */
    if (memory && shared->size > memory) {
        return fastio__fail(error, FASTIO_ERROR_MEMORY, "the machine has only %llu bytes of memory",
                            (unsigned long long)memory);
    }
    for (;;) {
        snprintf(shared->name, sizeof shared->name, PREFIX "%016llx", new_token(shared));
        SetLastError(ERROR_SUCCESS);
        HANDLE section = section_named(shared);
        if (!section) return fastio__fail_last(error, "cannot create shared memory");
        if (GetLastError() != ERROR_ALREADY_EXISTS) {
            shared->section = section;
            return map(shared, section, error);
        }
        CloseHandle(section);
    }
}

int32_t fastio__shared_attach(fastio_shared *shared, fastio_error *error) {
    if (strncmp(shared->name, PREFIX, strlen(PREFIX)) != 0) return fastio__fail_name(error);
    HANDLE section = OpenFileMappingA(FILE_MAP_WRITE, FALSE, shared->name);
    if (!section) {
        if (GetLastError() == ERROR_FILE_NOT_FOUND) return fastio__fail_gone(error);
        return fastio__fail_last(error, "cannot open shared memory");
    }
    int32_t status = map(shared, section, error);
    CloseHandle(section);
    return status;
}

/* Every holder keeps a handle. The name is the logon session's, and other users may not open it. */
int32_t fastio__shared_join(fastio_shared *shared, fastio_error *error) {
    unsigned long long token = fastio_checksum(shared->name, sizeof shared->name, shared->size);
    snprintf(shared->name, sizeof shared->name, PREFIX "%016llx", token);
    shared->section = section_named(shared);
    if (!shared->section) return fastio__fail_last(error, "cannot create shared memory");
    return map(shared, shared->section, error);
}

void fastio__shared_release(fastio_shared *shared) {
    if (shared->data) UnmapViewOfFile(shared->data);
    if (shared->section) CloseHandle(shared->section);
}
