// A horizontal box blur of 2 * RADIUS + 1 pixels, in OpenCL.
__kernel __attribute__((reqd_work_group_size(64, 1, 1)))
void blur(__global const float4 *restrict in, __global float4 *restrict out, int width) {
  int x = __builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x();
  int row = __builtin_amdgcn_workgroup_id_y() * width;
  if (x < RADIUS || x >= width - RADIUS)
    return;

  __global const float4 *centre = in + row + x;
  float4 sum = 0;
#pragma unroll
  for (int offset = -RADIUS; offset <= RADIUS; offset++)
    sum += centre[offset];
  out[row + x] = sum * (1.0f / (2 * RADIUS + 1));
}
