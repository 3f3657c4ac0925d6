#!/usr/bin/env bash
# Records what a release promises, for the tests in tests/it/service/release.rs. Add a folder for each
# release, and never record one again: its age is the point. Needs curl, pg_dump and zstd.
#
#   tests/releases/record.sh PATH/TO/wavegauge VERSION
#
#   database.sql.zst   a small database that the release wrote from examples/
#   answers.tsv.zst    requests to it, a line each: a token of that database, a path, the release's answer
#   openapi.yaml.zst   the release's API
#   help.txt.zst       each command's --help, after a line "$ COMMAND"
#
# 0.1.0 is of commit 37f9e7874309ef044561fc5dddac26c72128ed08, and format-2 of aaf75d89ca722196587e37c6f8a89747a1671577.
# first-schema is older, and only a database.
set -euo pipefail
wavegauge=$(realpath "$1")
cd "$(dirname "$0")/../.."
out=tests/releases/$2
mkdir "$out"
save() { zstd -19 -q -o "$out/$1.zst"; }
unset DATABASE_URL "${!WAVEGAUGE_@}"

commands() {
    printf '$ %s\n' "$*"
    "$wavegauge" "$@" --help
    for name in $("$wavegauge" "$@" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z-]*\) .*/\1/p'); do
        [ "$name" = help ] || commands "$@" "$name"
    done
}
commands | save help.txt

data=$(mktemp -d)
export WAVEGAUGE_DATA_DIR=$data
"$wavegauge" serve --listen 127.0.0.1:0 --workers 0 2>"$data/log" &
server=$!
trap 'kill $(jobs -p); wait; rm -rf "$data"' EXIT
until url=$(grep -o 'http://.*' "$data/log"); do kill -0 $server; sleep 0.2; done
"$wavegauge" worker 2>/dev/null &
worker=$!
curl -fsS "$url/openapi.yaml" | save openapi.yaml

token() { "$wavegauge" token create --project "$1" --scope "$2" --label "$3" 2>/dev/null; }
token demo write revoked >/dev/null
"$wavegauge" token revoke 1 >/dev/null
reader=$(token demo read dashboard)
declare -A writers=([demo]=$(token demo write ci) [open]=$(token open write ci))

project=demo
call() { curl -sS -o /dev/null -H "Authorization: Bearer ${writers[$project]}" "$url/v1/projects/$project$1" "${@:2}"; }
describe() { call "/commits/$1" --fail -X PUT -d "$2"; }
upload() { call "/commits/$1/modules?$2&wait=60" --fail --data-binary "@examples/$3"; }
complete() { call "/commits/$1/complete?$2" --fail -X POST; }

describe first '{"branch": "main", "committed_at": "2026-01-01T12:00:00Z", "ancestry": ["older", "oldest"]}'
upload first 'name=binary&compiler=clang-22' binaries/before/fir.hsaco
upload first 'name=allocated' allocated/before/fir.mir
upload first 'name=forecast&variant=O3' before/blur.mir

describe sharded '{"branch": "main", "parents": ["first"], "shards": 2, "begin": {"shard": "a", "run": "a1"}}'
describe sharded '{"shards": 2, "begin": {"shard": "b", "run": "b1"}}'
upload sharded 'name=binary&compiler=clang-22&run=a1' binaries/before/fir.hsaco
upload sharded 'name=allocated&run=b1' allocated/before/fir.mir
upload sharded 'name=forecast&variant=O3&run=b1' before/blur.mir
complete sharded 'shard=a&run=a1'
complete sharded 'shard=b&run=b1'

describe partial '{"branch": "topic", "parents": ["sharded"], "partial": true}'
upload partial 'name=binary&compiler=clang-22' binaries/after/fir.hsaco

describe unfinished '{"branch": "slow", "parents": ["sharded"], "shards": 2, "begin": {"shard": "a", "run": "a2"}}'
upload unfinished 'name=allocated&run=a2' allocated/before/fir.mir

describe broken '{"branch": "broken", "parents": ["sharded"], "partial": true}'
call '/commits/broken/modules?name=allocated&target=gfx90a&wait=60' -d 'not a kernel'

project=open
call '' --fail -X PATCH -d '{"public": true, "default_branch": "trunk"}'
upload only 'name=binary&branch=trunk' binaries/before/fir.hsaco
upload only 'name=allocated' allocated/after/fir.mir
kill $worker
wait $worker
call '/commits/queued/modules?name=binary&rules=llvm-22' --fail --data-binary @examples/binaries/before/fir.hsaco

ask() { printf '%s\t%s\t%s\n' "$1" "$2" "$(curl -fsS -H "Authorization: Bearer $1" "$url$2")"; }
{
    for path in '' /branches /commits '/commits?branch=topic' /trends '/trends?branch=topic' \
        /commits/{first,sharded,partial,unfinished,broken}{,/kernels}; do
        ask "$reader" "/v1/projects/demo$path"
    done
    for path in /v1/jobs/{1,5} /v1/projects; do ask "${writers[demo]}" "$path"; done
    for path in '' /commits /commits/only/kernels /trends; do
        ask "${writers[open]}" "/v1/projects/open$path"
    done
} | save answers.tsv

# Plain SQL with none of psql's own commands, so that any client can load it.
pg_dump -h "$data/postgres" -U wavegauge --no-owner --inserts postgres | grep -v '^[\]' | save database.sql
