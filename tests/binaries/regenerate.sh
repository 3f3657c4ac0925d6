#!/bin/sh
# Rebuilds the binaries in this folder from kernels.ll. Needs LLVM, clang and lld 22.
set -eu
cd "$(dirname "$0")"

opt-22 -mcpu=gfx942 kernels.ll -o kernels.bc
llc-22 -mcpu=gfx942 kernels.ll -o gfx942.s
llc-22 -mcpu=gfx942 kernels.ll -stop-before=machine-scheduler -o gfx942.mir
llc-22 -mcpu=gfx942 kernels.ll -filetype=obj -o gfx942.o
ld.lld-22 -shared --strip-all gfx942.o -o gfx942.hsaco
chmod -x gfx942.hsaco
llc-22 -mcpu=gfx1100 -mattr=+wavefrontsize64,+cumode -amdhsa-code-object-version=4 kernels.ll \
    -filetype=obj -o gfx1100.o

clang-offload-bundler-22 --type=o --compress --output=both.hipfb \
    --targets=host-x86_64-unknown-linux-gnu,hipv4-amdgcn-amd-amdhsa--gfx942,hipv4-amdgcn-amd-amdhsa--gfx1100 \
    --input=/dev/null --input=gfx942.o --input=gfx1100.o

# As the linker leaves the bundles of two source files in a host binary.
printf '.section .hip_fatbin,"a"\n.incbin "both.hipfb"\n.p2align 6\n.incbin "both.hipfb"\n' |
    llvm-mc-22 -triple=x86_64-unknown-linux-gnu -filetype=obj -o host.o
