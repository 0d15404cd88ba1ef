// Lays a matrix's stored codes out in panels, in the order in which product.h reads them.
//
// A panel is made of lines, which have four bytes for each of its outputs. The first has their scales, in fp32.
// In ROWS_8 a line of int32 offsets follows, and then a line of codes for each four inputs.
// In the other formats each two blocks have a line with their scales in fp16, and then their lines of codes.
#pragma once

#include "dots.h"

// Where in a panel a block has its scales, and its codes.
INLINE int64_t scales_of_block(uint64_t block, int64_t bits) {
    return LINE * (1 + block / 2 * (1 + 2 * bits)) + block % 2 * sizeof(Halves);
}

INLINE int64_t codes_of_block(uint64_t block, int64_t bits) { return LINE * (2 + block / 2 + block * bits); }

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

static void pack_rows(const Matrix *m, const uint8_t *codes, const float *scales, uint8_t *packed) {
    enum { STRIP = 32 }; // So few rows of `codes` stay in the processor's cache while every panel takes its part.
    const Ints zeros = (int32_t)(0x01010101u * INPUT_ZERO);
    for (int64_t first = 0; first < m->inputs; first += STRIP)
        for (int64_t output = 0; output < m->outputs; output += LANES) {
            uint8_t *panel = packed + output / PANEL * panel_bytes(m), *offsets = panel + LINE;
            Ints sums = first ? -load_ints(offsets) : 0;
            for (int64_t input = first; input < least(first + STRIP, m->inputs); input += 4) {
                Ints line = row_line(m, codes, input, output);
                store(panel + (2 + input / 4) * LINE, from_bits(line));
                sums = dot_rows(sums, line, zeros);
            }
            store(offsets, from_bits(-sums)); // They take INPUT_ZERO out of every product.
            if (!first)
                store(panel, load_up_to(scales + output, m->outputs - output));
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
static void pack_blocks(const Matrix *m, const uint8_t *codes, const void *scales, bool narrow, uint8_t *packed) {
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
        uint8_t *panel = packed + output / PANEL * panel_bytes(m);
        store(panel, from_bits(exponents));

        for (int64_t block = 0; block < blocks; block++) {
            Floats relative = block_scales(scales, narrow, rows, block) / from_bits(exponents);
            store_halves(panel + scales_of_block(block, lines), relative);
            for (int64_t line = 0; line < lines; line++) {
                Ints words = 0;
                UNROLLED(lane, LANES)
                    words[lane] = broadcast(codes + 4 * ((rows[lane] + block) * lines + line))[0];
                words = m->format == BLOCKS_4 ? unzip_nibbles(words) : words;
                store(panel + codes_of_block(block, lines) + line * LINE, from_bits(words));
            }
        }
    }
}

// `packed` must start as zeros.
static void pack(const Matrix *m, int half, const uint8_t *codes, const void *scales, bool narrow, uint8_t *packed) {
    if (m->format == ROWS_8)
        pack_rows(m, codes, scales, packed + half * half_bytes(m));
    else
        pack_blocks(m, codes, scales, narrow, packed + half * half_bytes(m));
}
