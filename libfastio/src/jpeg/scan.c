#include "scan.h"

#include "trail.h"

/* Passed between two looks at the stream's bounds. */
#define BATCH_BLOCKS 24

/* Fewer stray bytes could pass for an MCU by chance. */
#define LEAST_SURPLUS_BYTES 8

typedef struct scanner {
    const fastio__frame *frame;
    const uint16_t *skips[FASTIO_MAX_MCU_BLOCKS];
    fastio__stream stream;
    fastio__arena *arena;
    fastio__trail_finder *finder; /* It is made when it is first needed. */
    fastio__trail trail;          /* What is left of it. */
    int follows_dc;               /* Only checkpoints need the DC values along a trail. */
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
    refill(reader);
    const fastio__symbol symbol = fastio__huffman_symbol(table, reader->bits);
    consume(reader, symbol.length);
    return symbol;
}

FASTIO_INLINE outcome pass_ac(bit_reader *reader, const uint16_t *skips,
                              const fastio__huffman *table) {
    for (unsigned slot = 0;;) {
        const unsigned entry = skips[reader->bits >> (64 - FASTIO_SKIP_BITS)];
        const unsigned after = slot + entry % (1 << FASTIO_SKIP_LENGTH_SHIFT);
        refill(reader);
        if (entry && after < 63) {
            consume(reader, entry >> FASTIO_SKIP_LENGTH_SHIFT);
            slot = after;
        } else if (after - FASTIO_SKIP_ENDS < 63) {
            consume(reader, entry >> FASTIO_SKIP_LENGTH_SHIFT);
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
    return finished ? FASTIO_OK : FASTIO_DECLINED;
}

static int32_t find_trail(scanner *scan, fastio_error *error) {
    const fastio__frame *frame = scan->frame;
    const fastio__stream *stream = &scan->stream;
    if (stream->size - stream->bit / 8 < FASTIO_TRAIL_LEAST_BYTES) return FASTIO_OK;
    if (!scan->finder) scan->finder = fastio__trail_finder_make(frame, scan->skips, scan->arena);
    if (!scan->finder) return fastio__out_of_memory(error);
    scan->trail = fastio__trail_find(scan->finder, stream);
    const int32_t due = FASTIO_MIN(stream->until_restart, frame->rows * frame->columns - scan->mcu);
    scan->trail.mcus = FASTIO_MIN(scan->trail.mcus, due);
    return FASTIO_OK;
}

static void follow_trail(scanner *scan, int32_t count) {
    const fastio__frame *frame = scan->frame;
    const uint32_t *starts = scan->trail.starts;
    const int32_t blocks = count * frame->blocks;
    for (int block = 0; block < frame->blocks && scan->follows_dc; block++) {
        int16_t *predictor = &scan->dc[frame->block[block].component];
        unsigned sum = (unsigned)*predictor;
        for (int32_t i = block; i < blocks; i += frame->blocks) {
            const uint64_t bits = fastio__stream_peek(scan->stream.buffer, starts[i]);
            sum += (unsigned)fastio__huffman_symbol(frame->block[block].dc, bits).value;
        }
        *predictor = (int16_t)sum;
    }
    scan->stream.bit = starts[blocks];
    scan->trail = (fastio__trail){starts + blocks, scan->trail.mcus - count};
}

static int32_t pass_batch(scanner *scan, int32_t count, fastio_error *error) {
    const outcome result = pass_mcus(scan, count);
    /* A symbol that reaches past the data says nothing, and libjpeg can name the cause. */
    const size_t doubt = result == BAD_CODE ? 16 : 0;
    if (scan->stream.bit + doubt > 8 * scan->stream.size || result == TOO_MANY_ZEROS)
        return FASTIO_DECLINED;
    if (result == BAD_CODE) return fastio__jpeg_corrupt(error, "bad Huffman code");
    if (result != PASSED) return fastio__jpeg_corrupt(error, "a block has too many values");
    return FASTIO_OK;
}

static int32_t pass_to(scanner *scan, int32_t target, fastio_error *error) {
    const fastio__frame *frame = scan->frame;
    fastio__stream *stream = &scan->stream;
    int32_t status = FASTIO_OK;
    while (scan->mcu < target && !status) {
        if (!scan->trail.mcus) {
            fastio__stream_fill(stream);
            status = find_trail(scan, error);
            if (status) break;
        }
        int32_t count = scan->trail.mcus ? scan->trail.mcus : BATCH_BLOCKS / frame->blocks;
        count = FASTIO_MIN(count, FASTIO_MIN(target - scan->mcu, stream->until_restart));
        if (scan->trail.mcus) follow_trail(scan, count);
        else status = pass_batch(scan, count, error);
        scan->mcu += count;
        stream->until_restart -= count;
        if (!status && stream->until_restart == 0 && scan->mcu < frame->rows * frame->columns)
            status = end_interval(scan, error);
    }
    return status;
}

static int32_t start(scanner *scan, fastio__arena *arena, fastio_error *error) {
    const fastio__frame *frame = scan->frame;
    for (int block = 0; block < frame->blocks; block++) {
        const fastio__huffman *table = frame->block[block].ac;
        const int repeated = block > 0 && table == frame->block[block - 1].ac;
        scan->skips[block] =
            repeated ? scan->skips[block - 1] : fastio__huffman_skips(table, arena);
    }
    scan->arena = arena;
    const size_t capacity = FASTIO_MIN(frame->header->size, FASTIO_TRAIL_MOST_BYTES);
    fastio__stream_init(&scan->stream, frame->header, BATCH_BLOCKS, capacity, arena);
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
    scanner scan = {.frame = frame, .follows_dc = 1};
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
    scan.follows_dc = 0;
    /* Damage before the grid may show only in the count at the end. */
    int32_t status = pass_to(&scan, frame->rows * frame->columns, error);
    return status ? status : end_interval(&scan, error);
}
