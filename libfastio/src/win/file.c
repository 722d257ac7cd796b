#include "file.h"

#include <stdlib.h>
#include <string.h>

#include "win32.h"

struct fastio_file {
    HANDLE handle;
    uint64_t size_at_open;
};

static int32_t open_for_reading(const wchar_t *path, HANDLE *handle, fastio_error *error) {
    /* Reads on a handle that is not overlapped wait for one another. */
    *handle =
        CreateFileW(path, GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                    NULL, OPEN_EXISTING, FILE_FLAG_OVERLAPPED, NULL);
    if (*handle != INVALID_HANDLE_VALUE) return FASTIO_OK;
    DWORD code = GetLastError();
    DWORD attributes = GetFileAttributesW(path);
    if (attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_DIRECTORY)) {
        return fastio__fail(error, FASTIO_ERROR_UNSUPPORTED, "cannot open: it is a directory");
    }
    return fastio__fail_system(error, (int32_t)code, "cannot open");
}

static int32_t adopt(HANDLE handle, fastio_file **file, fastio_error *error) {
    if (GetFileType(handle) != FILE_TYPE_DISK) {
        return fastio__fail(error, FASTIO_ERROR_UNSUPPORTED,
                            "cannot open: it is not a regular file");
    }
    LARGE_INTEGER size;
    if (!GetFileSizeEx(handle, &size)) return fastio__fail_last(error, "cannot open");
    *file = malloc(sizeof **file);
    if (!*file) return fastio__fail(error, FASTIO_ERROR_MEMORY, "out of memory");
    (*file)->handle = handle;
    (*file)->size_at_open = (uint64_t)size.QuadPart;
    return FASTIO_OK;
}

int32_t fastio_file_open(const char *path, fastio_file **file, fastio_error *error) {
    if (!path || !file) return fastio__fail_null(error);
    *file = NULL;
    wchar_t *long_path = NULL;
    int32_t status = fastio__long_path(path, &long_path, error);
    if (status) return status;
    HANDLE handle;
    status = open_for_reading(long_path, &handle, error);
    free(long_path);
    if (status) return status;
    status = adopt(handle, file, error);
    if (status) CloseHandle(handle);
    return status;
}

void fastio_file_close(fastio_file *file) {
    if (!file) return;
    CloseHandle(file->handle);
    free(file);
}

int32_t fastio_file_size(const fastio_file *file, uint64_t *size, fastio_error *error) {
    if (!file || !size) return fastio__fail_null(error);
    LARGE_INTEGER result;
    if (!GetFileSizeEx(file->handle, &result)) {
        return fastio__fail_last(error, "cannot get the size");
    }
    *size = (uint64_t)result.QuadPart;
    return FASTIO_OK;
}

uint64_t fastio__size_at_open(const fastio_file *file) { return file->size_at_open; }

int32_t fastio__read_once(const fastio_file *file, void *dest, size_t size, uint64_t offset,
                          size_t *count, fastio_error *error) {
    OVERLAPPED request;
    memset(&request, 0, sizeof request);
    request.Offset = (DWORD)offset;
    request.OffsetHigh = (DWORD)(offset >> 32);
    /* Without an event of its own, the wait would end when any thread's read does. */
    HANDLE finished = CreateEventW(NULL, TRUE, FALSE, NULL);
    if (!finished) return fastio__fail_last(error, "cannot read");
    request.hEvent = finished;

    DWORD transferred = 0;
    BOOL started = ReadFile(file->handle, dest, (DWORD)size, NULL, &request) ||
                   GetLastError() == ERROR_IO_PENDING;
    BOOL done = started && GetOverlappedResult(file->handle, &request, &transferred, TRUE);
    DWORD code = GetLastError();
    CloseHandle(finished);
    if (!done && code != ERROR_HANDLE_EOF) {
        return fastio__fail_system(error, (int32_t)code, "cannot read");
    }
    *count = done ? transferred : 0;
    return FASTIO_OK;
}

uint64_t fastio__nanoseconds(void) {
    LARGE_INTEGER ticks, per_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&per_second);
    return (uint64_t)((double)ticks.QuadPart * 1e9 / (double)per_second.QuadPart);
}
