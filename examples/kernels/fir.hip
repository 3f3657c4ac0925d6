// One FIR filter a thread, with its taps and its delay line in registers. The kernel asks for
// WAVES waves, so a filter too long for that many registers spills.
#include "device.h"

extern "C" __global__ WORKGROUP(256) __attribute__((amdgpu_waves_per_eu(WAVES)))
void fir(const float *__restrict__ taps, const float *__restrict__ in, float *__restrict__ out,
         unsigned channels, unsigned samples) {
  unsigned channel = block_x() * 256 + thread_x();
  const float *own_taps = taps + channel * TAPS;
  float tap[TAPS];
  float delay[TAPS] = {};
#pragma unroll
  for (int i = 0; i < TAPS; i++)
    tap[i] = own_taps[i];

#pragma nounroll
  for (unsigned t = 0; t < samples; t++) {
    float x = in[t * channels + channel];
    out[t * channels + channel] = tap[0] * x + delay[0];
#pragma unroll
    for (int i = 1; i < TAPS; i++)
      delay[i - 1] = tap[i] * x + delay[i];
  }
}
