/* The common case of sound files, without a call from Python for each. */
#include <stdbool.h>
#include <string.h>

#include "fastio_sound.h"

enum { PCM = 1, EXTENSIBLE = 0xFFFE, PLAIN_SIZE = 16, EXTENSIBLE_SIZE = 40, MAX_CHANNELS = 1024 };

static uint32_t u16(const uint8_t *at) { return (uint32_t)at[0] | (uint32_t)at[1] << 8; }

static uint32_t u32(const uint8_t *at) { return u16(at) | u16(at + 2) << 16; }

static bool read_format(const uint8_t *format, uint32_t size, fastio_sound *sound) {
    static const uint8_t pcm_guid[16] = {1, 0, 0, 0, 0, 0, 16, 0, 128, 0, 0, 170, 0, 56, 155, 113};
    if (size < PLAIN_SIZE) return false;
    uint32_t tag = u16(format), channels = u16(format + 2), bits = u16(format + 14);
    if (tag == EXTENSIBLE && size >= EXTENSIBLE_SIZE && !memcmp(format + 24, pcm_guid, 16)) {
        tag = PCM;
    }
    sound->rate = u32(format + 4);
    sound->channels = (int32_t)channels;
    sound->width = (int32_t)(bits / 8);
    return tag == PCM && channels >= 1 && channels <= MAX_CHANNELS && bits >= 8 && bits <= 32 &&
           bits % 8 == 0 && u16(format + 12) == channels * bits / 8 && sound->rate >= 1 &&
           sound->rate <= INT32_MAX;
}

static void probe(fastio_sound *sound) {
    const uint8_t *file = sound->data;
    if (sound->size < 12 || memcmp(file, "RIFF", 4) || memcmp(file + 8, "WAVE", 4)) return;
    fastio_sound found = {0};
    for (uint64_t start = 12; start + 8 <= sound->size;) {
        const uint8_t *chunk = file + start;
        uint32_t size = u32(chunk + 4);
        if (size > sound->size - start - 8) return;
        if (!memcmp(chunk, "fmt ", 4)) {
            if (found.channels || !read_format(chunk + 8, size, &found)) return;
        } else if (!memcmp(chunk, "data", 4)) {
            if (!found.channels || !size) return; /* a streamed file may say 0 */
            uint32_t frame_size = (uint32_t)(found.channels * found.width);
            if (size % frame_size) return;
            found.data = chunk + 8;
            found.size = size;
            found.frames = size / frame_size;
            *sound = found;
            return;
        }
        start += 8 + (uint64_t)size + size % 2;
    }
}

void fastio_wav_probe(fastio_sound *sounds, size_t count) {
    for (size_t i = 0; i < count; i++) probe(&sounds[i]);
}

static void to_floats(const uint8_t *in, size_t count, int32_t width, float *out) {
    const float unit = 1.0f / 2147483648.0f;
    if (width == 1) {
        for (size_t i = 0; i < count; i++) out[i] = (float)(in[i] - 128) * (1.0f / 128);
    } else if (width == 2) {
        for (size_t i = 0; i < count; i++) {
            int16_t value; /* every supported CPU is little-endian */
            memcpy(&value, in + 2 * i, 2);
            out[i] = (float)value * (1.0f / 32768);
        }
    } else if (width == 3) {
        for (size_t i = 0; i < count; i++) {
            out[i] = (float)(int32_t)((uint32_t)in[3 * i] << 8 | u16(in + 3 * i + 1) << 16) * unit;
        }
    } else {
        for (size_t i = 0; i < count; i++) out[i] = (float)(int32_t)u32(in + 4 * i) * unit;
    }
}

void fastio_sounds_write(const fastio_sound *sounds, size_t count, void *out) {
    uint8_t *next = out;
    for (const fastio_sound *sound = sounds; sound < sounds + count; sound++) {
        size_t size = (size_t)sound->size;
        if (sound->width) {
            size_t samples = size / (size_t)sound->width;
            to_floats(sound->data, samples, sound->width, (float *)next);
            next += samples * sizeof(float);
        } else if (size) {
            memcpy(next, sound->data, size);
            next += size;
        }
    }
}

int32_t fastio_sound_kernel(const void *source, void *dest, const void *settings,
                            const void *constants, const fastio_sheet *sheet,
                            fastio_error *error) {
    (void)source, (void)constants, (void)sheet, (void)error;
    fastio_sounds_write(settings, 1, dest);
    return FASTIO_OK;
}
