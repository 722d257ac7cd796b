// Reads a segment of a JPEG's entropy-coded data, as libfastio's jpeg/stream.c does.
#pragma once

#include "common.cuh"

struct Bits {
    const uint8_t *data;
    uint32_t next, end; // of the bytes still to come; the one at `end` may be looked at
    uint64_t window;    // the coming bits, from the top
    int count;          // of bits in the window
    int invented;       // how many zeros have stood in for bits beyond the data
    uint32_t stuffed;   // for each of the latest bytes, whether a stuffed zero followed it

    __device__ void seek(uint32_t bit) {
        next = bit / 8;
        window = count = invented = stuffed = 0;
        refill();
        take(bit % 8);
    }

    // Leaves enough for any symbol: 16 bits of code and 15 of magnitude.
    __device__ void refill() {
        for (; count < 32; count += 8) {
            const uint32_t byte = next < end ? data[next] : 0;
            if (next >= end || (byte == 0xFF && data[next + 1] != 0)) { // the end, or a marker
                invented += 8;
                continue;
            }
            window |= (uint64_t)byte << (56 - count);
            stuffed = stuffed << 1 | (byte == 0xFF);
            next += 1 + (byte == 0xFF);
        }
    }

    __device__ uint32_t peek16() const { return (uint32_t)(window >> 48); }

    __device__ uint32_t take(int length) {
        const uint32_t bits = peek16() >> (16 - length);
        window <<= length;
        count -= length;
        return bits;
    }

    __device__ bool overran() const { return count < invented; }

    // The reader's place, as a bit of the payload. It must not have overrun.
    __device__ uint32_t tell() const {
        const int unread = count - invented, bytes = (unread + 7) / 8;
        return 8 * (next - __popc(stuffed & ((1u << bytes) - 1))) - unread;
    }

    // Passes restart marker `number`. Returns false if that is not what comes next.
    __device__ bool restart(int number) {
        refill();
        if (overran() || count - invented >= 8) return false;
        uint32_t at = next;
        while (at < end && data[at] == 0xFF) at++;
        if (at == next || at >= end || data[at] != 0xD0 + number % 8) return false;
        seek(8 * (at + 1));
        return true;
    }

    // The next symbol of a Huffman code, or -1 if the bits are none of its codes.
    __device__ int symbol(const fastio_gpu_code &code) {
        refill();
        const uint32_t top = peek16();
        int shorter = 0; // a binary search counts the lengths that are too short, with no branch
#pragma unroll
        for (int half = 8; half > 0; half /= 2)
            shorter += top >= code.limit[shorter + half - 1] ? half : 0;
        if (top >= code.limit[15]) return -1;
        return code.symbols[(code.base[shorter] + take(shorter + 1)) & 255];
    }

    // A magnitude that starts with 0 stands for itself less 2^size - 1.
    __device__ int value(int size) {
        const int magnitude = take(size), most = (1 << size) - 1;
        return 2 * magnitude < most ? magnitude - most : magnitude;
    }
};
