#!/usr/bin/env bash
# Builds the binary that is published, guided by a profile of benches/train.py. It needs Python, clang (CLANG) and an
# llvm-profdata at least as new as rustc's LLVM (PROFDATA).
#
#   tools/dist.sh                 target/TRIPLE/dist/wavegauge
#   tools/dist.sh --profile-only  only target/wavegauge.profdata, for another build's -Cprofile-use
set -euo pipefail
cd "$(dirname "$0")/.."

# With a target named, build scripts and macros are not instrumented.
triple=$(rustc --print host-tuple)
build=(--locked --profile dist --target "$triple" --bin wavegauge)
profile=$PWD/target/wavegauge.profdata
counts=$(mktemp -d)
trap 'rm -r "$counts"' EXIT

# The counters go in before the link, so it need not be optimised.
RUSTFLAGS=-Cprofile-generate cargo rustc "${build[@]}" -- -Copt-level=0
LLVM_PROFILE_FILE=$counts/%m.profraw benches/train.py "target/$triple/dist/wavegauge"
"${PROFDATA:-llvm-profdata-22}" merge --output "$profile" "$counts"

if [ "${1:-}" != --profile-only ]; then
    RUSTFLAGS=-Cprofile-use=$profile cargo build "${build[@]}"
fi
