// Gravity on BODIES bodies a thread. More bodies reuse each load, and cost six registers apiece.
#include "device.h"

struct Body {
  float x, y, z, mass;
};

extern "C" __global__ WORKGROUP(128) void nbody(const Body *__restrict__ bodies,
                                                Body *__restrict__ forces, unsigned count) {
  unsigned first = (block_x() * 128 + thread_x()) * BODIES;
  const Body *mine = bodies + first;
  Body own[BODIES];
  Body force[BODIES] = {};
#pragma unroll
  for (int i = 0; i < BODIES; i++)
    own[i] = mine[i];

#pragma nounroll
  for (unsigned j = 0; j < count; j++) {
    Body other = bodies[j];
#pragma unroll
    for (int i = 0; i < BODIES; i++) {
      float dx = other.x - own[i].x, dy = other.y - own[i].y, dz = other.z - own[i].z;
      float inverse = __builtin_amdgcn_rsqf(dx * dx + dy * dy + dz * dz + 1e-6f);
      float pull = other.mass * inverse * inverse * inverse;
      force[i].x += dx * pull;
      force[i].y += dy * pull;
      force[i].z += dz * pull;
    }
  }

  Body *result = forces + first;
#pragma unroll
  for (int i = 0; i < BODIES; i++)
    result[i] = force[i];
}
