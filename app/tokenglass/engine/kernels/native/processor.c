// Asks the processor which kernels it can run. This file is compiled for the oldest processors.
#include "kernels.h"

#if defined(__x86_64__)
#include <cpuid.h>

extern const Kernels avx2_kernels, avx512bw_kernels, avx512_kernels;

static bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

const Kernels *supported_kernels(int rank) {
    enum { YMM_STATE = 0x06, ZMM_STATE = 0xE6 };
    unsigned a, b, c, d, saved;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C))
        return NULL;
    // The system must save the wide registers when it switches threads.
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if (!has_all(saved, YMM_STATE) || !__get_cpuid_count(7, 0, &a, &b, &c, &d) || !has_all(b, bit_AVX2))
        return NULL;
    bool wide = has_all(saved, ZMM_STATE) && has_all(b, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL);
    const Kernels *best_first[] = {&avx512_kernels, &avx512bw_kernels, &avx2_kernels};
    int index = rank + (!wide ? 2 : !has_all(c, bit_AVX512VNNI));
    return rank >= 0 && index < 3 ? best_first[index] : NULL;
}

#elif defined(__aarch64__)
extern const Kernels neon_kernels;

#if defined(_WIN32)
#include <windows.h>
static bool has_dot_products(void) { return IsProcessorFeaturePresent(PF_ARM_V82_DP_INSTRUCTIONS_AVAILABLE); }
#elif defined(__APPLE__)
static bool has_dot_products(void) { return true; }
#else
#include <sys/auxv.h>
static bool has_dot_products(void) { return getauxval(AT_HWCAP) & HWCAP_ASIMDDP; }
#endif

const Kernels *supported_kernels(int rank) { return rank == 0 && has_dot_products() ? &neon_kernels : NULL; }
#endif

void run_in_turn(void *pool, Task *task, size_t count, void *job) {
    (void)pool;
    for (size_t index = 0; index < count; index++)
        task(job, index);
}
