/* Sound. Private: free to change in any release. */
#ifndef FASTIO_SOUND_H
#define FASTIO_SOUND_H

#include "fastio_chain.h"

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

/* The rest are kernels for chains. This one's settings are a fastio_sound, which it writes. */
FASTIO_API int32_t fastio_sound_kernel(const void *source, void *dest, const void *settings,
                                       const void *constants, const fastio_sheet *sheet,
                                       fastio_error *error);

#define FASTIO_PHASES 32
#define FASTIO_TAP_MULTIPLE 4
#define FASTIO_MAX_TAPS 128

/* Resamples floats. Its settings are one double, and output j is at input position j / that.
 * Its constants are FASTIO_PHASES + 1 rows of floats: row p weighs the samples around a position
 * p / FASTIO_PHASES past a whole one. Beyond a sound's ends is silence. */
FASTIO_API int32_t fastio_stretch_kernel(const void *source, void *dest, const void *settings,
                                         const void *constants, const fastio_sheet *sheet,
                                         fastio_error *error);

/* Filter i weighs bins firsts[i] to ends[i] - 1 by row i of `weights`, which is count x bins. */
typedef struct fastio_filters {
    const float *weights;
    const int64_t *firsts, *ends;
    int64_t count, bins;
} fastio_filters;

/* From frames x bins to frames x count, by the fastio_filters that are its constants. */
FASTIO_API int32_t fastio_filter_kernel(const void *source, void *dest, const void *settings,
                                        const void *constants, const fastio_sheet *sheet,
                                        fastio_error *error);

/* Frame t of a sound is the `window_length` samples from t * step - lead on. */
typedef struct fastio_framing {
    const float *window;
    const float *roots; /* nfft pairs: the cosine and sine of -2 pi i / nfft */
    int64_t window_length, step, lead, nfft;
    int32_t reflect;               /* beyond a sound's ends: its mirror image, or else zeros */
    int32_t power;                 /* 1 or 2 */
    const fastio_filters *filters; /* NULL, or what each spectrum is to go through */
    int32_t simd;                  /* a fastio_simd that the CPU runs; it changes no result */
} fastio_framing;

/* From a sound to spectra of nfft / 2 + 1 bins, by the fastio_framing that is its constants. */
FASTIO_API int32_t fastio_spectra_kernel(const void *source, void *dest, const void *settings,
                                         const void *constants, const fastio_sheet *sheet,
                                         fastio_error *error);

/* From a sound to Whisper's features, as filters x frames. Its constants are a fastio_framing with
 * filters. The sound is first cut, or made up with zeros, to as many steps as there are frames. */
FASTIO_API int32_t fastio_whisper_kernel(const void *source, void *dest, const void *settings,
                                         const void *constants, const fastio_sheet *sheet,
                                         fastio_error *error);

typedef enum fastio_energy {
    FASTIO_ENERGY_NONE,
    FASTIO_ENERGY_FIRST,
    FASTIO_ENERGY_LAST
} fastio_energy;

/* Kaldi's options. Frames lie as in fastio_framing, and a sound is mirrored at its ends. */
typedef struct fastio_fbank {
    const double *window, *roots;
    int64_t window_length, step, lead, nfft; /* nfft is even */
    const fastio_filters *filters;
    int32_t simd;
    int32_t energy; /* a fastio_energy: which of the features it is */
    double scale, dither, preemphasis;
    float energy_floor;
    int32_t remove_dc_offset, raw_energy, use_power, use_log, subtract_mean;
} fastio_fbank;

/* From a sound to Kaldi's filter banks, as frames x features, by the fastio_fbank that is its
 * constants. Its settings are one uint64_t, the key of the row's draws. */
FASTIO_API int32_t fastio_fbank_kernel(const void *source, void *dest, const void *settings,
                                       const void *constants, const fastio_sheet *sheet,
                                       fastio_error *error);

#endif
