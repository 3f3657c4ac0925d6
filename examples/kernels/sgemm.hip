// C = A^T B in single precision. Each thread keeps a ROWS x COLS tile of C in registers.
#include "device.h"

extern "C" __global__ WORKGROUP(256) void sgemm(const float *__restrict__ a,
                                                const float *__restrict__ b,
                                                float *__restrict__ c, unsigned m, unsigned n,
                                                unsigned depth) {
  unsigned row = (block_y() * 16 + thread_x() / 16) * ROWS;
  unsigned col = (block_x() * 16 + thread_x() % 16) * COLS;
  float sum[ROWS][COLS] = {};

#pragma nounroll
  for (unsigned k = 0; k < depth; k++) {
    const float *a_row = a + k * m + row;
    const float *b_row = b + k * n + col;
#pragma unroll
    for (int i = 0; i < ROWS; i++)
#pragma unroll
      for (int j = 0; j < COLS; j++)
        sum[i][j] += a_row[i] * b_row[j];
  }

#pragma unroll
  for (int i = 0; i < ROWS; i++) {
    float *c_row = c + (row + i) * n + col;
#pragma unroll
    for (int j = 0; j < COLS; j++)
      c_row[j] = sum[i][j];
  }
}
