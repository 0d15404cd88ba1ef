// Attention over an fp16 cache.
//
// Positions are cut into spans that start at multiples of SPAN. A query attends to each span alone, and the spans are
// then joined from first to last. So its result does not depend on the other tokens of its pass, or on the threads.
// The queries that share a key and value head are numbered by token and then by head, and read the cache together.
#pragma once

#include <stdlib.h>

#include "dots.h"

enum { SPAN = 8 * TILE, BATCH = 24 }; // A task takes a batch of queries through a span while it is in the L2 cache.
static const float UNSEEN = -1e30f, LARGEST_HALF = 65504;

// A query's attention so far. The weights are e^(score - top), and `sums` is the values times their weights.
typedef struct {
    float top, weight, sums[];
} Partial;

typedef struct {
    const Attention *attention;
    int64_t group, queries; // For each key and value head: its query heads, and those times the tokens.
    int64_t first_span, spans;
    int64_t parts;  // The partials that each query has: one for each span if tasks take a span each, or one in all.
    float *rotated; // [kv_heads, queries, head_size]
    char *partials; // [kv_heads, parts, queries]
} AttentionJob;

typedef struct {
    int64_t first, end;
} Range;

INLINE int64_t partial_bytes(const Attention *a) { return sizeof(Partial) + a->head_size * sizeof(float); }

INLINE Partial *partial_at(const AttentionJob *job, int64_t head, int64_t part, int64_t query) {
    return (Partial *)(job->partials +
                       ((head * job->parts + part) * job->queries + query) * partial_bytes(job->attention));
}

// The keys of the tile that holds `position`, as [head_size, TILE]. Its values follow, as [TILE, head_size].
INLINE uint16_t *tile_at(const Attention *a, int64_t head, int64_t position) {
    return a->cache + ((position / TILE * a->layers + a->layer) * a->kv_heads + head) * 2 * TILE * a->head_size;
}

INLINE int64_t oldest_seen(const Attention *a, int64_t position) {
    return a->window ? most(position + 1 - a->window, 0) : 0;
}

// The positions of a span that a query sees. There are none if `first` is not below `end`.
INLINE Range seen(const AttentionJob *job, int64_t query, int64_t span) {
    int64_t position = job->attention->start + query / job->group;
    return (Range){most(oldest_seen(job->attention, position), span * SPAN), least(position + 1, (span + 1) * SPAN)};
}

static void rotate(const Attention *a, const float *restrict from, int64_t position, float scale, float *restrict to) {
    int64_t pairs = a->pairs;
    for (int64_t i = 0; i < pairs; i++) {
        float cos = a->cos[position * pairs + i], sin = a->sin[position * pairs + i];
        to[i] = (from[i] * cos - from[pairs + i] * sin) * scale;
        to[pairs + i] = (from[pairs + i] * cos + from[i] * sin) * scale;
    }
    for (int64_t i = 2 * pairs; i < a->head_size; i++)
        to[i] = from[i] * scale;
}

INLINE void to_halves(const float *from, int64_t count, uint16_t *to) {
    for (int64_t i = 0; i < count; i += LANES)
        store_halves(to + i, clamp(load(from + i), -LARGEST_HALF, LARGEST_HALF));
}

// Rotates one key and value head's queries, and writes its new keys and values into the cache.
static void prepare_head(void *shared, size_t head) {
    const AttentionJob *job = shared;
    const Attention *a = job->attention;
    int64_t size = a->head_size;
    for (int64_t token = 0; token < a->tokens; token++) {
        const float *qkv = a->qkv + token * (a->heads + 2 * a->kv_heads) * size;
        int64_t position = a->start + token;
        float *queries = job->rotated + (head * job->queries + token * job->group) * size;
        for (int64_t i = 0; i < job->group; i++)
            rotate(a, qkv + (head * job->group + i) * size, position, a->scale, queries + i * size);

        float key[LARGEST_HEAD];
        uint16_t halves[LARGEST_HEAD], *tile = tile_at(a, head, position);
        rotate(a, qkv + (a->heads + head) * size, position, 1, key);
        to_halves(key, size, halves);
        for (int64_t i = 0; i < size; i++)
            tile[i * TILE + position % TILE] = halves[i];
        to_halves(qkv + (a->heads + a->kv_heads + head) * size, size, tile + (TILE + position % TILE) * size);
    }
}

// Meanwhile the same tiles' values are fetched from memory.
INLINE void score(const Attention *a, int64_t head, Range keys, const float *queries, float scores[][SPAN],
                  const int count) {
    int64_t size = a->head_size;
    for (int64_t position = keys.first / TILE * TILE; position < keys.end; position += TILE) {
        const uint16_t *line = tile_at(a, head, position);
        Floats sums[QUERIES_AT_ONCE][2];
        UNROLLED(q, count)
            sums[q][0] = sums[q][1] = 0;
        for (int64_t i = 0; i < size; i++, line += TILE) {
            prefetch((uintptr_t)(line + TILE * size));
            UNROLLED(half, 2) {
                forget_loads(queries);
                Floats key = load_halves(line + half * LANES);
                UNROLLED(q, count)
                    sums[q][half] = fused(key, queries[q * size + i], sums[q][half]);
            }
        }
        UNROLLED(q, count)
            UNROLLED(half, 2)
                store(scores[q] + position % SPAN + half * LANES, sums[q][half]);
    }
}

// Turns the scores of `keys` into weights. Those outside `visible` get exactly 0, so they change no sum.
static void weigh(float *scores, Range keys, Range visible, float *top, float *weight) {
    int32_t first = keys.first % SPAN / LANES * LANES, end = (keys.end - 1) % SPAN + 1;
    int64_t base = keys.first / SPAN * SPAN;
    int32_t from = visible.first - base, to = visible.end - base;
    Floats tops = UNSEEN, weights = 0;
    for (int32_t at = first; at < end; at += LANES) {
        if (at < from || at + LANES > to)
            store(scores + at, LANE + at >= from && LANE + at < to ? load(scores + at) : UNSEEN);
        tops = at_least(load(scores + at), tops);
    }
    float largest = largest_of(tops);
    for (int32_t at = first; at < end; at += LANES) {
        Floats values = load(scores + at);
        values = values == UNSEEN ? 0 : exponential(values - largest);
        store(scores + at, values);
        weights += values;
    }
    *top = largest, *weight = sum_of(weights);
}

// Adds up `vectors` vectors of each value, from `column` on. Meanwhile the next span's keys are fetched from memory.
INLINE void gather(const Attention *a, int64_t head, Range keys, float weights[][SPAN], int64_t column,
                   float results[][LARGEST_HEAD], const int vectors, const int count) {
    int64_t size = a->head_size;
    Floats sums[QUERIES_AT_ONCE][2];
    UNROLLED(q, count)
        sums[q][0] = sums[q][1] = 0;
    for (int64_t position = keys.first; position < keys.end;) {
        const uint16_t *value = tile_at(a, head, position) + (TILE + position % TILE) * size + column;
        int64_t later = position + SPAN < a->start + a->tokens ? position + SPAN : position;
        uintptr_t ahead = (uintptr_t)(tile_at(a, head, later) + column * TILE);
        int64_t steps = least(TILE - position % TILE, keys.end - position), at = position % SPAN;
        for (int64_t step = 0; step < steps; step++, value += size, ahead += vectors * sizeof(Halves)) {
            prefetch(ahead);
            UNROLLED(v, vectors) {
                forget_loads(weights);
                Floats part = load_halves(value + v * LANES);
                UNROLLED(q, count)
                    sums[q][v] = fused(part, weights[q][at + step], sums[q][v]);
            }
        }
        position += steps;
    }
    UNROLLED(q, count)
        UNROLLED(v, vectors)
            store(results[q] + column + v * LANES, sums[q][v]);
}

// Adds the attention to a later span. Joined to an empty partial, it stays exactly as it is.
static void join(Partial *into, float top, float weight, const float *sums, int64_t size) {
    if (weight == 0)
        return;
    bool higher = top > into->top;
    float shrink = exponential(higher ? into->top - top : top - into->top)[0];
    float earlier = higher ? shrink : 1, later = higher ? 1 : shrink;
    into->top = higher ? top : into->top;
    into->weight = into->weight * earlier + weight * later;
    for (int64_t i = 0; i < size; i += LANES)
        store(into->sums + i, load(into->sums + i) * earlier + load(sums + i) * later);
}

INLINE void attend_to_span(const AttentionJob *job, int64_t head, int64_t span, int64_t part, int64_t first,
                           const int count) {
    const Attention *a = job->attention;
    int64_t size = a->head_size, column = 0;
    Range keys = {seen(job, first, span).first, seen(job, first + count - 1, span).end};
    if (keys.first >= keys.end)
        return;
    float scores[QUERIES_AT_ONCE][SPAN] __attribute__((aligned(LINE)));
    float sums[QUERIES_AT_ONCE][LARGEST_HEAD], tops[QUERIES_AT_ONCE], weights[QUERIES_AT_ONCE];
    score(a, head, keys, job->rotated + (head * job->queries + first) * size, scores, count);
    for (int q = 0; q < count; q++)
        weigh(scores[q], keys, seen(job, first + q, span), tops + q, weights + q);
    for (; column + 2 * LANES <= size; column += 2 * LANES)
        gather(a, head, keys, scores, column, sums, 2, count);
    if (column < size)
        gather(a, head, keys, scores, column, sums, 1, count);
    for (int q = 0; q < count; q++)
        join(partial_at(job, head, part, first + q), tops[q], weights[q], sums[q], size);
}

static void attend_batch(void *shared, size_t index) {
    const AttentionJob *job = shared;
    int64_t batches = pieces(job->queries, BATCH), part = index % job->parts;
    int64_t first = index / job->parts % batches * BATCH, end = least(first + BATCH, job->queries);
    int64_t head = index / job->parts / batches, spans = job->spans / job->parts;
    for (int64_t query = first; query < end; query++) {
        Partial *partial = memset(partial_at(job, head, part, query), 0, partial_bytes(job->attention));
        partial->top = UNSEEN;
    }
    for (int64_t span = job->first_span + part * spans; spans--; span++)
        for (int64_t query = first; query < end; query += QUERIES_AT_ONCE)
            WITH_CONSTANT(least(QUERIES_AT_ONCE, end - query), QUERIES_AT_ONCE, attend_to_span, job, head, span, part,
                          query)
}

static void finish_head(void *shared, size_t head) {
    const AttentionJob *job = shared;
    const Attention *a = job->attention;
    int64_t size = a->head_size;
    for (int64_t query = 0; query < job->queries; query++) {
        Partial *whole = partial_at(job, head, 0, query);
        for (int64_t part = 1; part < job->parts; part++) {
            const Partial *next = partial_at(job, head, part, query);
            join(whole, next->top, next->weight, next->sums, size);
        }
        float *result = a->result + (query / job->group * a->heads + head * job->group + query % job->group) * size;
        for (int64_t i = 0; i < size; i += LANES)
            store(result + i, load(whole->sums + i) / whole->weight);
    }
}

static bool attend(const Attention *a, Threads threads) {
    if (!a->tokens)
        return true;
    AttentionJob job = {.attention = a, .group = a->heads / a->kv_heads, .first_span = oldest_seen(a, a->start) / SPAN};
    job.queries = a->tokens * job.group;
    job.spans = pieces(a->start + a->tokens, SPAN) - job.first_span;
    // A short pass has too few batches to keep the threads busy, and a long one would need too many partials.
    job.parts = job.queries <= BATCH ? job.spans : 1;
    int64_t all = a->kv_heads * job.queries;
    job.rotated = malloc(all * (a->head_size * sizeof(float) + job.parts * partial_bytes(a)));
    if (!job.rotated)
        return false;
    job.partials = (char *)(job.rotated + all * a->head_size);
    run_tasks(threads, a->tokens > 1, prepare_head, a->kv_heads, &job);
    run_tasks(threads, true, attend_batch, a->kv_heads * pieces(job.queries, BATCH) * job.parts, &job);
    run_tasks(threads, all * job.parts > 128, finish_head, a->kv_heads, &job);
    free(job.rotated);
    return true;
}
