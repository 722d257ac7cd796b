#include "scan.h"

#include "stream.h"

/* Passed between two looks at the stream's bounds. */
#define BATCH_BLOCKS 24

/* Fewer stray bytes could pass for an MCU by chance. */
#define LEAST_SURPLUS_BYTES 8

typedef struct scanner {
    const fastio__frame *frame;
    const uint16_t *skips[FASTIO_MAX_MCU_BLOCKS];
    fastio__stream stream;
    int32_t mcu;
    int16_t dc[4];
} scanner;

typedef enum outcome { PASSED, BAD_CODE, TOO_MANY_COEFFICIENTS, TOO_MANY_ZEROS } outcome;

typedef struct bit_reader {
    const uint8_t *next;
    uint64_t bits;
    unsigned count;
} bit_reader;

/* Tops up to 56 bits or more. The load does not wait for the symbol being decoded. */
FASTIO_INLINE void refill(bit_reader *reader) {
    reader->bits |= fastio__load_big_endian(reader->next) >> reader->count;
    reader->next += (63 - reader->count) / 8;
    reader->count |= 56;
}

FASTIO_INLINE void consume(bit_reader *reader, unsigned length) {
    reader->bits <<= length;
    reader->count -= length;
}

FASTIO_INLINE fastio__symbol read_symbol(bit_reader *reader, const fastio__huffman *table) {
    const size_t top = (size_t)(reader->bits >> (64 - FASTIO_STEP_BITS));
    refill(reader);
    fastio__symbol symbol = {table->length[top], table->advance[top], table->jump[top], 0};
    if (symbol.length == FASTIO_STEP_MISSING) symbol = fastio__huffman_search(table, reader->bits);
    else symbol.value = (int16_t)((reader->bits >> (64 - symbol.length)) + table->offset[top]);
    consume(reader, symbol.length);
    return symbol;
}

FASTIO_INLINE outcome pass_ac(bit_reader *reader, const uint16_t *skips,
                              const fastio__huffman *table) {
    for (unsigned slot = 0;;) {
        const unsigned entry = skips[reader->bits >> (64 - FASTIO_SKIP_BITS)];
        const unsigned after = slot + entry / 64;
        refill(reader);
        if (after < 63) {
            consume(reader, entry % 64);
            slot = after;
        } else if (after - FASTIO_SKIP_ENDS < 63) {
            consume(reader, entry % 64);
            return PASSED;
        } else {
            /* A long code, or a full block, which ends without a symbol to say so. */
            const fastio__symbol symbol = read_symbol(reader, table);
            if (!symbol.length) return BAD_CODE;
            slot = (slot + symbol.advance) | symbol.jump;
            if (slot == 63) return PASSED;
            if (slot > 63) return symbol.value ? TOO_MANY_COEFFICIENTS : TOO_MANY_ZEROS;
        }
    }
}

static outcome pass_mcus(scanner *scan, int32_t count) {
    const fastio__frame *frame = scan->frame;
    bit_reader reader = {scan->stream.buffer + scan->stream.bit / 8, 0, 0};
    refill(&reader);
    consume(&reader, scan->stream.bit % 8);
    outcome result = PASSED;
    for (int block = 0; count > 0 && result == PASSED;) {
        const fastio__symbol dc = read_symbol(&reader, frame->block[block].dc);
        int16_t *predictor = &scan->dc[frame->block[block].component];
        *predictor = (int16_t)(*predictor + dc.value);
        result =
            dc.length ? pass_ac(&reader, scan->skips[block], frame->block[block].ac) : BAD_CODE;
        const int wraps = ++block == frame->blocks;
        count -= wraps;
        block &= wraps - 1;
    }
    scan->stream.bit = 8 * (size_t)(reader.next - scan->stream.buffer) - reader.count;
    return result;
}

/* Huffman codes fall back into step after damage, often having counted too few MCUs. What remains
 * then reads as whole MCUs up to the padding, which stray bytes hardly ever do. Whole rows beyond
 * the stated height are the encoder's doing. */
static int surplus_is_damage(scanner *scan) {
    fastio__stream *stream = &scan->stream;
    fastio__stream_fill(stream);
    if (stream->size - stream->bit / 8 < LEAST_SURPLUS_BYTES) return 0;
    int64_t surplus = 0;
    for (; 8 * stream->size - stream->bit >= 8; surplus++) {
        if (pass_mcus(scan, 1) != PASSED || fastio__stream_overran(stream)) return 0;
        fastio__stream_fill(stream);
    }
    const unsigned padding = (1u << (8 * stream->size - stream->bit)) - 1;
    const unsigned last = stream->size ? stream->buffer[stream->size - 1] : 0;
    return last && (last & padding) == padding && surplus % scan->frame->columns != 0;
}

/* At a restart marker, or the end of the image. */
static int32_t end_interval(scanner *scan, fastio_error *error) {
    const int finished = scan->mcu == scan->frame->rows * scan->frame->columns;
    if (!finished && fastio__stream_restart(&scan->stream, scan->mcu)) {
        memset(scan->dc, 0, sizeof scan->dc);
        return FASTIO_OK;
    }
    /* A trailer in the end marker's place has been judged already, and may well read as MCUs. */
    if (finished && !scan->frame->header->has_end_marker) return FASTIO_OK;
    if (surplus_is_damage(scan)) return fastio__jpeg_corrupt(error, "it has too many blocks");
    return finished ? FASTIO_OK : FASTIO_JPEG_DECLINED;
}

static int32_t pass_to(scanner *scan, int32_t target, fastio_error *error) {
    const fastio__frame *frame = scan->frame;
    fastio__stream *stream = &scan->stream;
    while (scan->mcu < target) {
        int32_t count = FASTIO_MIN(target - scan->mcu, BATCH_BLOCKS / frame->blocks);
        count = FASTIO_MIN(count, stream->until_restart);
        fastio__stream_fill(stream);
        const outcome result = pass_mcus(scan, count);
        /* A symbol that reaches past the data says nothing, and libjpeg can name the cause. */
        const size_t doubt = result == BAD_CODE ? 16 : 0;
        if (stream->bit + doubt > 8 * stream->size || result == TOO_MANY_ZEROS)
            return FASTIO_JPEG_DECLINED;
        if (result == BAD_CODE) return fastio__jpeg_corrupt(error, "bad Huffman code");
        if (result != PASSED) return fastio__jpeg_corrupt(error, "a block has too many values");
        scan->mcu += count;
        stream->until_restart -= count;
        if (stream->until_restart == 0 && scan->mcu < frame->rows * frame->columns) {
            int32_t status = end_interval(scan, error);
            if (status) return status;
        }
    }
    return FASTIO_OK;
}

static int32_t start(scanner *scan, fastio__arena *arena, fastio_error *error) {
    const fastio__frame *frame = scan->frame;
    for (int block = 0; block < frame->blocks; block++) {
        const fastio__huffman *table = frame->block[block].ac;
        const int repeated = block > 0 && table == frame->block[block - 1].ac;
        scan->skips[block] =
            repeated ? scan->skips[block - 1] : fastio__huffman_skips(table, arena);
    }
    fastio__stream_init(&scan->stream, frame->header, BATCH_BLOCKS, arena);
    if (arena->failed) return fastio__out_of_memory(error);
    fastio__stream_seek(&scan->stream, 0, 8 * (uint64_t)frame->header->scan, frame->header->size);
    return FASTIO_OK;
}

int32_t fastio__scan_to_end(const fastio__frame *frame, uint64_t *bit, fastio__arena *arena,
                            fastio_error *error) {
    scanner scan = {.frame = frame};
    int32_t status = start(&scan, arena, error);
    if (!status) status = pass_to(&scan, frame->rows * frame->columns, error);
    if (!status) *bit = fastio__stream_tell(&scan.stream);
    return status;
}

int32_t fastio__scan(const fastio__frame *frame, fastio__grid *grid, fastio__arena *arena,
                     fastio_error *error) {
    scanner scan = {.frame = frame};
    if (start(&scan, arena, error) || fastio__grid_allocate(grid, arena, error))
        return fastio__out_of_memory(error);

    for (int32_t row = 0; row < grid->rows; row++) {
        fastio__checkpoint *points = fastio__grid_row(grid, row);
        for (int32_t point = 0; point <= grid->segments; point++) {
            int32_t mcu = (grid->top + row) * frame->columns + fastio__grid_column(grid, point);
            int32_t failure = pass_to(&scan, mcu, error);
            if (failure) return failure;
            points[point].bit = fastio__stream_tell(&scan.stream);
            memcpy(points[point].dc, scan.dc, sizeof points[point].dc);
        }
    }
    /* Damage before the grid may show only in the count at the end. */
    int32_t status = pass_to(&scan, frame->rows * frame->columns, error);
    return status ? status : end_interval(&scan, error);
}
