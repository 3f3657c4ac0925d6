// Histograms of 8-bit and 16-bit samples. COPIES private tables in LDS spread the atomics' conflicts.
#include "device.h"

template <typename Sample, unsigned Bins>
__global__ WORKGROUP(256) void histogram(const Sample *__restrict__ samples, unsigned count,
                                         unsigned stride, unsigned *__restrict__ totals) {
  __shared__ unsigned table[COPIES][Bins];
#pragma nounroll
  for (unsigned bin = thread_x(); bin < Bins; bin += 256)
    for (unsigned copy = 0; copy < COPIES; copy++)
      table[copy][bin] = 0;
  barrier();

  for (unsigned i = block_x() * 256 + thread_x(); i < count; i += stride)
    __atomic_fetch_add(&table[thread_x() % COPIES][samples[i] % Bins], 1, __ATOMIC_RELAXED);
  barrier();

#pragma nounroll
  for (unsigned bin = thread_x(); bin < Bins; bin += 256) {
    unsigned sum = 0;
    for (unsigned copy = 0; copy < COPIES; copy++)
      sum += table[copy][bin];
    __atomic_fetch_add(&totals[bin], sum, __ATOMIC_RELAXED);
  }
}

template __global__ void histogram<unsigned char, 256>(const unsigned char *, unsigned, unsigned,
                                                       unsigned *);
template __global__ void histogram<unsigned short, 1024>(const unsigned short *, unsigned, unsigned,
                                                         unsigned *);
