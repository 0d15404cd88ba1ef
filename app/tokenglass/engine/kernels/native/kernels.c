// This file is compiled once for each instruction set. KERNELS is the name that each copy gets.
#include "attention.h"
#include "product.h"

// The panels read the whole cache, and NumPy takes several times as long to widen it.
static void widen_cache(const Widening *w, const char *from, char *to) {
    for (int64_t i = 0; i < w->shape[0]; i++)
        for (int64_t j = 0; j < w->shape[1]; j++)
            for (int64_t k = 0; k < w->shape[2]; k++) {
                const char *run = from + i * w->from_strides[0] + j * w->from_strides[1] + k * w->from_strides[2];
                char *copy = to + i * w->to_strides[0] + j * w->to_strides[1] + k * w->to_strides[2];
                for (int64_t at = 0; at < w->shape[3]; at += LANES)
                    store(copy + at * sizeof(float), load_halves(run + at * sizeof(uint16_t)));
            }
}

const Kernels KERNELS = {INSTRUCTION_SET, pack, multiply, attend, mix, widen_cache};
