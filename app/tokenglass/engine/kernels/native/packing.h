// Lays a matrix's stored codes out in panels, in the order in which product.h reads them.
//
// A panel is two halves of 16 outputs. In a gated pair the first half is the gate's, and the second the other matrix's.
// The codes come in lines of 64 bytes, which have four bytes for each output of a half. The halves' lines alternate.
#pragma once

#include "dots.h"

enum { LINE = 4 * LANES, LINE_PAIR = 2 * LINE };

typedef struct {
    uint8_t *panel;
    int64_t half;
} Place;

// Where the 16 outputs from `output` on belong.
INLINE Place place_of(const Matrix *m, int half, int64_t output, uint8_t *packed) {
    int64_t index = m->gated ? 2 * (output / LANES) + half : output / LANES;
    return (Place){packed + index / 2 * panel_bytes(m), index % 2};
}

// `codes` is [inputs, outputs]. This takes four inputs of 16 outputs, with zeros for those that are past the end.
INLINE Ints row_line(const Matrix *m, const uint8_t *codes, int64_t input, int64_t output) {
    Ints line = 0;
    UNROLLED(i, 4) {
        Bytes bytes = 0;
        const uint8_t *from = codes + (input + i) * m->outputs + output;
        if (input + i < m->inputs && output + LANES <= m->outputs)
            memcpy(&bytes, from, LANES);
        else if (input + i < m->inputs)
            for (int lane = 0; lane < m->outputs - output; lane++)
                bytes[lane] = from[lane];
        line |= __builtin_convertvector(bytes, Ints) << 8 * i;
    }
    return line;
}

static void pack_rows(const Matrix *m, int half, const uint8_t *codes, const float *scales, uint8_t *packed) {
    enum { STRIP = 32 }; // So few rows of `codes` stay in the processor's cache while every panel takes its part.
    const Ints zeros = (int32_t)(0x01010101u * INPUT_ZERO);
    for (int64_t first = 0; first < m->inputs; first += STRIP)
        for (int64_t output = 0; output < m->outputs; output += LANES) {
            Place place = place_of(m, half, output, packed);
            uint8_t *start = place.panel + place.half * LINE, *offsets = start + LINE_PAIR;
            Ints sums = first ? -load_ints(offsets) : 0;
            for (int64_t input = first; input < least(first + STRIP, m->inputs); input += 4) {
                Ints line = row_line(m, codes, input, output);
                store(start + (2 + input / 4) * LINE_PAIR, from_bits(line));
                sums = dot_rows(sums, line, zeros);
            }
            store(offsets, from_bits(-sums)); // They take INPUT_ZERO out of every product.
            if (!first)
                store(start, load_up_to(scales + output, m->outputs - output));
        }
}

// Eight 4-bit codes are stored in order. Afterwards the first four are in the bytes' low halves.
INLINE Ints unzip_nibbles(Ints words) {
    Ints moved = (words ^ words >> 8) & 0x0000FF00;
    words ^= moved | moved << 8;
    moved = (words ^ words >> 4) & 0x00F000F0;
    return words ^ (moved | moved << 4);
}

INLINE Floats block_scales(const void *scales, bool narrow, const int64_t *rows, int64_t block) {
    if (narrow) {
        uint16_t halves[LANES];
        UNROLLED(lane, LANES)
            halves[lane] = ((const uint16_t *)scales)[rows[lane] + block];
        return load_halves(halves);
    }
    Floats values = 0;
    UNROLLED(lane, LANES)
        values[lane] = ((const float *)scales)[rows[lane] + block];
    return values;
}

// `codes` is [outputs, blocks, bytes], and `scales` is [outputs, blocks].
static void pack_blocks(const Matrix *m, int half, const uint8_t *codes, const void *scales, bool narrow,
                        uint8_t *packed) {
    int64_t blocks = pieces(m->inputs, BLOCK), lines = block_bits(m);
    for (int64_t output = 0; output < m->outputs; output += LANES) {
        int64_t rows[LANES]; // Lanes past the end repeat the last output. Their results are never stored.
        UNROLLED(lane, LANES)
            rows[lane] = least(output + lane, m->outputs - 1) * blocks;

        // An output's scale is the power of two that brings its blocks' scales near 1, where fp16 holds them well.
        Ints exponents = 1 << 23;
        for (int64_t block = 0; block < blocks; block++)
            exponents =
                __builtin_elementwise_max(exponents, bits_of(block_scales(scales, narrow, rows, block)) & 0xFF << 23);
        Place place = place_of(m, half, output, packed);
        store(place.panel + place.half * LINE, from_bits(exponents));

        uint8_t *to = place.panel + LINE_PAIR;
        for (int64_t block = 0; block < blocks; block++) {
            Floats relative = block_scales(scales, narrow, rows, block) / from_bits(exponents);
            store_halves(to + place.half * sizeof(Halves), relative);
            to += LINE;
            for (int64_t line = 0; line < lines; line++, to += LINE_PAIR) {
                Ints words = 0;
                UNROLLED(lane, LANES)
                    words[lane] = broadcast(codes + 4 * ((rows[lane] + block) * lines + line))[0];
                store(to + place.half * LINE, from_bits(m->format == BLOCKS_4 ? unzip_nibbles(words) : words));
            }
        }
    }
}

// `packed` must start as zeros.
static void pack(const Matrix *m, int half, const uint8_t *codes, const void *scales, bool narrow, uint8_t *packed) {
    if (m->format == ROWS_8)
        pack_rows(m, half, codes, scales, packed);
    else
        pack_blocks(m, half, codes, scales, narrow, packed);
}
