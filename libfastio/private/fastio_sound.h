/* Sound, a chunk at a time. Private: free to change in any release. */
#ifndef FASTIO_SOUND_H
#define FASTIO_SOUND_H

#include "fastio.h"

typedef struct fastio_sound {
    const uint8_t *data;
    uint64_t size;
    uint64_t frames;
    uint32_t rate;
    int32_t channels;
    int32_t width; /* bytes in a little-endian PCM sample; 0 for data that is already decoded */
} fastio_sound;

/* Where `data` and `size` hold a whole WAV file of integer PCM, narrows them to its samples and
 * fills in the rest. Anything else, damaged or merely unusual, is left as it is. */
FASTIO_API void fastio_wav_probe(fastio_sound *sounds, size_t count);

/* Writes the sounds back to back: PCM as floats from -1 to 1, and decoded data as it is. `out` has
 * room for all of that. */
FASTIO_API void fastio_sounds_write(const fastio_sound *sounds, size_t count, void *out);

#define FASTIO_PHASES 32
#define FASTIO_TAP_MULTIPLE 4
#define FASTIO_MAX_TAPS 128

/* Resamples sounds that lie back to back: output j of sound i is at input position j / scales[i].
 * Row p of `weights` is for the `taps` samples around a position p / FASTIO_PHASES past a whole
 * one, and there are FASTIO_PHASES + 1 rows. Beyond a sound's ends is silence. */
FASTIO_API void fastio_stretch(const float *sound, const int64_t *lengths, const double *scales,
                               size_t count, int64_t channels, const float *weights, int64_t taps,
                               float *out, const int64_t *out_lengths);

/* Filter i weighs bins firsts[i] to ends[i] - 1 by row i of `weights`, which is count x bins. */
typedef struct fastio_filters {
    const float *weights;
    const int64_t *firsts, *ends;
    int64_t count, bins;
} fastio_filters;

/* Frame t of a sound is the `window_length` samples from t * step - lead on. */
typedef struct fastio_framing {
    const float *window;
    const float *roots; /* nfft pairs: the cosine and sine of -2 pi i / nfft */
    int64_t window_length, step, lead, nfft;
    int32_t reflect; /* beyond a sound's ends: its mirror image, or else zeros */
    int32_t power;   /* 1 or 2 */
} fastio_framing;

/* Writes frames[i] spectra of nfft / 2 + 1 bins for each of the sounds that lie back to back in
 * `sound`. With `filters`, it writes what fastio_filter_frames would make of them. */
FASTIO_API int32_t fastio_spectra(const fastio_framing *framing, const fastio_filters *filters,
                                  const float *sound, const int64_t *lengths, const int64_t *frames,
                                  size_t count, float *out, fastio_error *error);

/* From frames x filters->bins to frames x filters->count. */
FASTIO_API void fastio_filter_frames(const fastio_filters *filters, const float *spectra,
                                     size_t frames, float *out);

#endif
