#include "decoders.h"

#include "error.h"
#include "jpeg/jpeg.h"
#include "png/png.h"
#include "raw.h"
#include "recoded/recoded.h"
#include "webp/webp.h"

static const fastio__decoder *const decoders[] = {
    [FASTIO_ENCODING_RAW] = &fastio__raw_decoder,
    [FASTIO_ENCODING_JPEG] = &fastio__jpeg_decoder,
    [FASTIO_ENCODING_RECODED] = &fastio__recoded_decoder,
    [FASTIO_ENCODING_PNG] = FASTIO_PNG_DECODER,
    [FASTIO_ENCODING_WEBP] = FASTIO_WEBP_DECODER,
};

enum { ENCODINGS = sizeof decoders / sizeof *decoders };

const fastio__decoder *fastio__decoder_for(int32_t encoding) {
    return encoding >= 0 && encoding < ENCODINGS ? decoders[encoding] : NULL;
}

int32_t fastio__leave_to_caller(fastio_error *error) {
    return fastio__fail(error, FASTIO_ERROR_UNSUPPORTED, "the image is damaged or unusual");
}

static int32_t probe(fastio_image *image, fastio_error *error) {
    image->encoding = FASTIO_ENCODING_OTHER;
    for (int32_t i = 0; i < ENCODINGS && image->data; i++) {
        if (!decoders[i] || !decoders[i]->probe) continue;
        const int32_t status = decoders[i]->probe(image, error);
        if (status || image->encoding != FASTIO_ENCODING_OTHER) return status;
    }
    return FASTIO_OK;
}

int32_t fastio_image_probe(fastio_image *images, size_t count, fastio_error *error) {
    if (count && !images) return fastio__fail(error, FASTIO_ERROR_ARGUMENT, "no images were given");
    for (size_t i = 0; i < count; i++) {
        const int32_t status = probe(&images[i], error);
        if (status) return fastio__fail_at(error, status, i);
    }
    return FASTIO_OK;
}
