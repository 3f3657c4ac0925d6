#!/usr/bin/env bash
# Rewrites the opcode and register tables from the installed LLVM (Debian: llvm-22-dev, clang-22, lld-22, libzstd-dev).
# usage: generate.sh [FOLDER]
set -euo pipefail
here=$(dirname "$(realpath "$0")")
version=${LLVM_VERSION:-22}
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
read -ra compile <<<"$("llvm-config-$version" --cxxflags)"
read -ra link <<<"$("llvm-config-$version" --link-static --ldflags --libs amdgpucodegen --system-libs | xargs)"
"clang++-$version" "${compile[@]}" "$here/dump.cpp" -fuse-ld="lld-$version" "${link[@]}" -o "$scratch/dump"
"$scratch/dump" "${1:-$here/../../src/target/isa/tables}"
