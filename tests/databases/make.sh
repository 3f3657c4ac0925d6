#!/bin/sh
# Makes a dump of a small database, for the test that opens it with later migrations.
# Add a dump when a release changes the schema, and never remake one: its age is the point.
#
#   tests/databases/make.sh NAME      writes tests/databases/NAME.sql.zst; needs curl, pg_dump and zstd
set -eu
cd "$(dirname "$0")/../.."
name=$1
wavegauge=${WAVEGAUGE:-target/debug/wavegauge}
data=$(mktemp -d)
unset DATABASE_URL

"$wavegauge" serve --listen 127.0.0.1:0 --workers 0 --data-dir "$data" 2>"$data/log" &
server=$!
trap 'kill $server; wait $server; rm -rf "$data"' EXIT
until url=$(grep -o 'http://.*' "$data/log"); do kill -0 $server; sleep 0.2; done
call() { path=$1; shift; curl -sS -o /dev/null "$url/v1/projects/demo$path" "$@"; }
upload() { call "/commits/$1/modules?name=fir&$2" --data-binary "$3"; }

"$wavegauge" worker --data-dir "$data" 2>/dev/null &
worker=$!
upload first 'branch=main&wait=60' @examples/binaries/before/fir.hsaco
upload second 'branch=main&parent=first&wait=60' @examples/binaries/before/fir.hsaco
upload third 'branch=topic&parent=second&wait=60' @examples/binaries/after/fir.hsaco
upload broken 'target=gfx90a&wait=60' 'not a kernel'
kill $worker
wait $worker
upload queued 'rules=llvm-22' @examples/binaries/before/fir.hsaco
call '' -X PATCH -d '{"public": true}'
"$wavegauge" token create --project demo --scope read --data-dir "$data" >/dev/null 2>&1

# Plain SQL with none of psql's own commands, so that any client can load it.
pg_dump -h "$data/postgres" -U wavegauge --no-owner --inserts postgres | grep -v '^[\]' |
    zstd -19 -q -f -o "tests/databases/$name.sql.zst"
