// Kinds of kernel that examples/kernels lacks. SIZE scales each, and KIND chooses one.
#include "device.h"

#if KIND == 0
// Long blocks of integer arithmetic, as in a hash.
extern "C" __global__ WORKGROUP(256) void NAME(const unsigned *in, unsigned long *out, unsigned count) {
  unsigned words[16];
  unsigned long state[4] = {1, 2, 3, thread_x()};
  for (unsigned item = 0; item < count; item++) {
#pragma unroll
    for (int i = 0; i < 16; i++)
      words[i] = in[(item * 256 + thread_x()) * 16 + i];
#pragma unroll
    for (int i = 0; i < 16 * SIZE; i++) {
      words[i % 16] += __builtin_rotateleft32(words[(i + 5) % 16] ^ in[i], i % 31 + 1);
      unsigned long mixed = (state[i % 4] & state[(i + 1) % 4]) + words[i % 16];
      state[(i + 2) % 4] ^= __builtin_rotateleft64(mixed, i % 63 + 1);
    }
    if (state[0] == out[item])
      out[thread_x()] = state[1] + state[2] + state[3];
  }
}
#elif KIND == 1
// Many blocks that lanes take or skip, a private array and a call, as in an image filter.
__device__ __attribute__((noinline)) static float curve(float x) { return x / (1 + x * x); }

extern "C" __global__ void NAME(const float *in, float *out, int width, int height, int mode) {
  int x = block_x() * 64 + thread_x(), y = block_y();
  float bins[32] = {}, sum = 0;
#pragma unroll
  for (int i = 0; i < 4 * SIZE; i++) {
    int column = x + i % 5 - 2, row = y + i / 5 - 2;
    if (column < 0 || column >= width || row < 0 || row >= height)
      continue;
    float pixel = in[row * width + column];
    if (mode & 1 << i % 8)
      pixel = SIZE % 2 ? curve(pixel) : pixel / (sum + 3);
    while (pixel > 1)
      pixel = __builtin_amdgcn_sqrtf(pixel) - in[i];
    if (SIZE % 3 == 0)
      bins[unsigned(pixel * 32) % 32] += 1;
    sum += pixel;
  }
  out[y * width + x] = sum + bins[mode % 32];
}
#else
// Tiles through LDS, on the matrix unit where there is one.
typedef float Four __attribute__((ext_vector_type(4)));

extern "C" __global__ WORKGROUP(256) void NAME(const Four *in, Four *out, unsigned depth) {
  __shared__ Four tile[SIZE][256];
  Four sums[SIZE][4] = {};
  for (unsigned k = 0; k < depth; k++) {
#pragma unroll
    for (int i = 0; i < SIZE; i++)
      tile[i][thread_x()] = in[(k * SIZE + i) * 256 + thread_x()];
    barrier();
#pragma unroll
    for (int i = 0; i < SIZE * 16; i++) {
      Four a = tile[i / 16][thread_x() ^ 1], b = tile[i % SIZE][thread_x() / 4 + i % 4];
      Four &sum = sums[i / 16][i / 4 % 4];
#if defined(__gfx90a__) || defined(__gfx942__)
      sum = __builtin_amdgcn_mfma_f32_16x16x4f32(a[i % 4], b[i % 4], sum, 0, 0, 0);
#else
      sum += a * b[i % 4];
#endif
    }
    barrier();
  }
#pragma unroll
  for (int i = 0; i < SIZE * 4; i++)
    out[i * 256 + thread_x()] = sums[i / 4][i % 4];
}
#endif
