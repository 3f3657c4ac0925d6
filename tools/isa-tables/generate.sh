#!/usr/bin/env bash
# Rewrites the tables of the instruction set from the installed LLVM (Debian: llvm-22-dev, clang-22, lld-22, libzstd-dev).
#
#   generate.sh [FOLDER]               opcodes, registers and timings, in seconds
#   generate.sh --encodings [FOLDER]   encodings and their syntax, in 35 CPU minutes
set -euo pipefail
here=$(dirname "$(realpath "$0")")
version=${LLVM_VERSION:-22}
program=dump folder=tables libraries=(amdgpucodegen)
if [ "${1:-}" = --encodings ]; then
    program=encodings folder=encodings libraries=(amdgpudisassembler amdgpudesc)
    shift
fi
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
read -ra compile <<<"$("llvm-config-$version" --cxxflags)"
read -ra link <<<"$("llvm-config-$version" --link-static --ldflags --libs "${libraries[@]}" --system-libs | xargs)"
[ "$program" = dump ] || compile+=(-O2)
"clang++-$version" "${compile[@]}" "$here/$program.cpp" -fuse-ld="lld-$version" "${link[@]}" -o "$scratch/$program"
output=${1:-$here/../../crates/target/src/isa/$folder}
if [ "$program" = dump ]; then
    "$scratch/$program" "$output"
else
    "$scratch/$program" "$scratch"
    python3 -B "$here/condense.py" "$scratch" "$output"
fi
