// Prints the digest of trial.c's problems for each instruction set that this processor has. It needs no ONNX Runtime.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "kernels.h"

// Tasks may run in any order, and the library's own trial runs them from first to last.
static void run_backwards(void *, Task *task, size_t count, void *job) {
    while (count--)
        task(job, count);
}

static void report(const Kernels *kernels, int problems) {
    printf("%s: %" PRIu64 "\n", kernels->name, trial_digest(kernels, problems, (Threads){run_backwards, NULL}));
}

int main(int count, char **words) {
    int problems = count > 1 ? atoi(words[1]) : 0;
#ifdef EMULATED
    extern const Kernels EMULATED;
    report(&EMULATED, problems);
#else
    for (int rank = 0; supported_kernels(rank); rank++)
        report(supported_kernels(rank), problems);
#endif
}
