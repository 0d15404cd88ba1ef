// Dot products of bytes: all that is written separately for each instruction set.
//
// Each of the 16 lanes holds four bytes. A dot product multiplies two lanes byte by byte, and adds up the four results.
//
// `dot_rows` takes signed weights, and inputs that are stored plus INPUT_ZERO.
// `dot_nibbles` takes weights from 0 to 15, and signed inputs. After at most eight, `widen` gives their sum.
// Where WHOLE_BYTES is set, its weights may go up to 255.
// The *_AT_ONCE constants say how many tokens or queries fit in the registers together.
#pragma once

#include "vectors.h"

#if defined(TARGET_AVX512)
#include <immintrin.h>

#define INSTRUCTION_SET "AVX-512 VNNI"
enum { INPUT_ZERO = 128, ROW_TOKENS_AT_ONCE = 8, BLOCK_TOKENS_AT_ONCE = 8, QUERIES_AT_ONCE = 8, WHOLE_BYTES = 1 };

INLINE Ints dot_rows(Ints sums, Ints weights, Ints inputs) {
    return (Ints)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)inputs, (__m512i)weights);
}

INLINE Ints dot_nibbles(Ints sums, Ints weights, Ints inputs) {
    return (Ints)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)weights, (__m512i)inputs);
}

INLINE Ints widen(Ints sums) { return sums; }

#elif defined(TARGET_AVX512BW)
#include <immintrin.h>

// AVX2's arithmetic, which is explained below, in the wide registers of the processors from before VNNI.
#define INSTRUCTION_SET "AVX-512"
enum { INPUT_ZERO = 128, ROW_TOKENS_AT_ONCE = 8, BLOCK_TOKENS_AT_ONCE = 8, QUERIES_AT_ONCE = 8, WHOLE_BYTES = 0 };

INLINE Ints settled(__m512i sum) {
    __asm__("" : "+v"(sum));
    return (Ints)sum;
}

INLINE Ints widen(Ints sums) { return (Ints)_mm512_madd_epi16((__m512i)sums, _mm512_set1_epi16(1)); }

INLINE Ints dot_rows(Ints sums, Ints weights, Ints inputs) {
    return settled((__m512i)(sums + widen((Ints)_mm512_maddubs_epi16((__m512i)inputs, (__m512i)weights))));
}

INLINE Ints dot_nibbles(Ints sums, Ints weights, Ints inputs) {
    return settled(_mm512_add_epi16((__m512i)sums, _mm512_maddubs_epi16((__m512i)weights, (__m512i)inputs)));
}

#elif defined(TARGET_AVX2)
#include <immintrin.h>

#define INSTRUCTION_SET "AVX2"
enum { INPUT_ZERO = 128, ROW_TOKENS_AT_ONCE = 2, BLOCK_TOKENS_AT_ONCE = 4, QUERIES_AT_ONCE = 3, WHOLE_BYTES = 0 };

typedef union {
    Ints whole;
    __m256i part[2];
} Registers;

// An empty statement that the compiler cannot see through. It would reorder the sums, and run out of registers.
INLINE __m256i settled(__m256i sum) {
    __asm__("" : "+x"(sum));
    return sum;
}

// maddubs adds each two products in 16 bits, and saturates. The converter keeps the sum of each two weights within
// 128, so here it never does.
INLINE Ints dot_rows(Ints sums, Ints weights, Ints inputs) {
    Registers s = {sums}, w = {weights}, x = {inputs};
    UNROLLED(i, 2) {
        __m256i pairs = _mm256_maddubs_epi16(x.part[i], w.part[i]);
        s.part[i] = settled(_mm256_add_epi32(s.part[i], _mm256_madd_epi16(pairs, _mm256_set1_epi16(1))));
    }
    return s.whole;
}

// The sums stay in 16 bits, which hold eight of them: 8 * 2 * 15 * 127 is 30,480.
INLINE Ints dot_nibbles(Ints sums, Ints weights, Ints inputs) {
    Registers s = {sums}, w = {weights}, x = {inputs};
    UNROLLED(i, 2)
        s.part[i] = settled(_mm256_add_epi16(s.part[i], _mm256_maddubs_epi16(w.part[i], x.part[i])));
    return s.whole;
}

INLINE Ints widen(Ints sums) {
    Registers s = {sums};
    UNROLLED(i, 2)
        s.part[i] = _mm256_madd_epi16(s.part[i], _mm256_set1_epi16(1));
    return s.whole;
}

#elif defined(TARGET_NEON)
#include <arm_neon.h>

#define INSTRUCTION_SET "NEON"
enum { INPUT_ZERO = 0, ROW_TOKENS_AT_ONCE = 2, BLOCK_TOKENS_AT_ONCE = 4, QUERIES_AT_ONCE = 3, WHOLE_BYTES = 0 };

typedef union {
    Ints whole;
    int32x4_t words[4];
    int8x16_t bytes[4];
} Registers;

INLINE Ints dot_rows(Ints sums, Ints weights, Ints inputs) {
    Registers s = {sums}, w = {weights}, x = {inputs};
    UNROLLED(i, 4)
        s.words[i] = vdotq_s32(s.words[i], w.bytes[i], x.bytes[i]);
    return s.whole;
}

INLINE Ints dot_nibbles(Ints sums, Ints weights, Ints inputs) { return dot_rows(sums, weights, inputs); }

INLINE Ints widen(Ints sums) { return sums; }

#endif
