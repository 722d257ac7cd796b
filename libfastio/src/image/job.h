/* What a job asks for, in terms of the stored image. */
#ifndef FASTIO_JOB_H
#define FASTIO_JOB_H

#include "rows.h"
#include "taps.h"

/* Checks everything about a job but its destination. */
int32_t fastio__job_check(const fastio_image_job *job, size_t channels, fastio_error *error);

/* The two axes of the resize, for a source that is decoded at 1 / `reduction` of its size. */
void fastio__job_axes(const fastio_image_job *job, int32_t reduction, fastio__axis *y,
                      fastio__axis *x);

/* The part of the stored, reduced image that these taps read. */
fastio__rect fastio__job_rect(const fastio_image_job *job, int32_t reduction, const fastio__taps *y,
                              const fastio__taps *x);

#endif
