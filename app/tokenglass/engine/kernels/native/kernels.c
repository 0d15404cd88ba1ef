// This file is compiled once for each instruction set. KERNELS is the name that each copy gets.
#include "attention.h"
#include "product.h"

const Kernels KERNELS = {INSTRUCTION_SET, pack, multiply, attend, mix};
