/* Carries each row from kernel to kernel, by way of two spare blocks. */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "error.h"
#include "fastio_chain.h"
#include "fastio_image.h"

/* No memory is this large, so a size that reaches it needs no more precision. */
#define TOO_LARGE ((uint64_t)1 << 60)

typedef struct form {
    const int64_t *shape;
    int64_t rank;
    uint64_t size;
} form;

typedef struct spare {
    uint8_t *data;
    uint64_t size;
} spare;

typedef struct runner {
    const fastio_link *links, *end;
    spare spares[2];
    fastio_error *error;
} runner;

static form form_of(const fastio_layout *layout, size_t row) {
    form f = {layout->shapes + row * (size_t)layout->rank, layout->rank,
              (uint64_t)layout->item_size};
    for (int64_t axis = 0; axis < f.rank; axis++) {
        uint64_t length = (uint64_t)f.shape[axis];
        bool small = !((f.size | length) >> 30);
        f.size = small || !length || f.size < TOO_LARGE / length ? f.size * length : TOO_LARGE;
    }
    return f;
}

void fastio_lay_out(const int64_t *shapes, size_t rows, size_t rank, uint64_t item_size,
                    uint64_t start, uint64_t *borders) {
    const fastio_layout layout = {shapes, (int64_t)rank, (int64_t)item_size};
    borders[0] = start;
    for (size_t row = 0; row < rows; row++) {
        const uint64_t end = borders[row] + form_of(&layout, row).size;
        borders[row + 1] = end - start < TOO_LARGE ? end : start + TOO_LARGE;
    }
}

static int64_t length_of(form f, int64_t axis) { return axis < f.rank ? f.shape[axis] : 1; }

static bool takes(const fastio_link *link, size_t row) {
    return !link->chosen || ((const uint8_t *)link->chosen)[row];
}

/* The last link that makes the row anew, and so should make it in its place. */
static const fastio_link *last_maker(const runner *run, size_t row) {
    for (const fastio_link *link = run->end; link != run->links;) {
        if ((--link)->result.shapes && takes(link, row)) return link;
    }
    return NULL;
}

/* The spare block that does not hold `busy`, or NULL if memory has run out. */
static uint8_t *room(runner *run, const uint8_t *busy, uint64_t size) {
    spare *s = &run->spares[busy && busy == run->spares[0].data];
    if (!s->data || s->size < size) {
        free(s->data);
        s->size = size + size / 8 + 1;
        s->data = s->size <= SIZE_MAX ? malloc((size_t)s->size) : NULL;
    }
    return s->data;
}

static int32_t apply(const fastio_link *link, size_t row, const uint8_t *source, form before,
                     uint8_t *dest, form after, fastio_error *error) {
    if (!after.size) return FASTIO_OK;
    const int64_t axis = link->planar != 0, planes = axis ? length_of(after, 0) : 1;
    fastio_sheet sheet = {(int64_t)before.size / planes, (int64_t)after.size / planes,
                          link->settings_size,           link->constants_size,
                          length_of(before, axis),       length_of(before, axis + 1),
                          length_of(after, axis),        length_of(after, axis + 1),
                          .plane = 0};
    const uint8_t *settings = link->settings;
    if (settings) settings += row * (size_t)link->settings_size;
    int32_t status = FASTIO_OK;
    for (; sheet.plane < planes && !status; sheet.plane++) {
        status = link->kernel(source + sheet.plane * sheet.source_size,
                              dest + sheet.plane * sheet.dest_size, settings, link->constants,
                              &sheet, error);
    }
    return status;
}

static uint8_t *copied(uint8_t *dest, const uint8_t *source, uint64_t size) {
    if (dest && dest != source && size) memmove(dest, source, (size_t)size);
    return dest;
}

static bool overlap(const uint8_t *a, uint64_t a_size, const uint8_t *b, uint64_t b_size) {
    return (uintptr_t)a < (uintptr_t)b + b_size && (uintptr_t)b < (uintptr_t)a + a_size;
}

static int32_t run_row(runner *run, size_t row, const fastio_link *last, const uint8_t *values,
                       form f, uint8_t *dest) {
    uint8_t *own = NULL; /* `values`, once they are in memory that may be changed */
    if (!last) values = own = copied(dest, values, f.size);
    for (const fastio_link *link = run->links; link != run->end; link++) {
        if (!takes(link, row)) continue;
        const bool in_place = !link->result.shapes;
        const form next = in_place ? f : form_of(&link->result, row);
        if (!own && (in_place || (link == last && overlap(values, f.size, dest, next.size)))) {
            values = own = copied(room(run, values, f.size), values, f.size);
            if (!own) return FASTIO_ERROR_MEMORY;
        }
        if (!in_place) own = link == last ? dest : room(run, values, next.size);
        if (!own) return FASTIO_ERROR_MEMORY;
        int32_t status = apply(link, row, values, f, own, next, run->error);
        if (status) return status;
        values = own;
        f = next;
    }
    return FASTIO_OK;
}

int32_t fastio_chain_run(const fastio_chain *chain, size_t first, size_t count,
                         fastio_error *error) {
    runner run = {chain->links, chain->links + chain->link_count, .error = error};
    int32_t status = FASTIO_OK;
    for (size_t row = first; row < first + count && !status; row++) {
        const fastio_link *last = last_maker(&run, row);
        const form start = form_of(&chain->source, row);
        if ((last ? form_of(&last->result, row) : start).size != form_of(&chain->dest, row).size) {
            status = fastio__fail(error, FASTIO_ERROR_ARGUMENT, "a row does not fit its place");
        } else {
            status = run_row(&run, row, last, (const uint8_t *)(uintptr_t)chain->sources[row],
                             start, (uint8_t *)(uintptr_t)chain->dests[row]);
        }
        if (status == FASTIO_ERROR_MEMORY) fastio__fail(error, status, "out of memory");
        if (status) fastio__fail_at(error, status, row - first);
    }
    free(run.spares[0].data);
    free(run.spares[1].data);
    return status;
}

int32_t fastio_image_kernel(const void *source, void *dest, const void *settings,
                            const void *constants, const fastio_sheet *sheet, fastio_error *error) {
    fastio_image_job job;
    memcpy(&job, settings, sizeof job);
    if (!job.image.data) {
        job.image.data = source;
        job.image.size = (uint64_t)sheet->source_size;
    }
    job.dest = dest;
    job.dest_size = (uint64_t)sheet->dest_size;
    return fastio_image_run(&job, 1, constants, error);
}
