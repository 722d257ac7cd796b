/* What the resize, and a GPU's kernels, need of recoded JPEGs. */
#ifndef FASTIO_RECODED_RECODED_H
#define FASTIO_RECODED_RECODED_H

#include "image/decoders.h"

extern const fastio__decoder fastio__recoded_decoder;
extern const fastio__stager fastio__recoded_stager;

#endif
