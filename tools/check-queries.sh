#!/usr/bin/env bash
# Checks the `sqlx::query!` macros against the migrations, in a throw-away Postgres, and writes what it
# learns to .sqlx, from which every other build reads it. Run it after changing a query or the schema.
#
#   tools/check-queries.sh            refreshes .sqlx
#   tools/check-queries.sh --check    fails if .sqlx is out of date
set -euo pipefail
cd "$(dirname "$0")/.."

programs=${WAVEGAUGE_POSTGRES_BIN:-$(pg_config --bindir)}
scratch=$(mktemp -d)
mkdir "$scratch/queries"
# Postgres refuses to run as root.
as=()
if [ "$(id -u)" = 0 ]; then
    chown nobody "$scratch"
    as=(runuser -u nobody --)
fi
postgres() { (cd / && "${as[@]}" "$programs/$1" --pgdata "$scratch/data" "${@:2}" >/dev/null); }
trap 'postgres pg_ctl stop --mode immediate; rm -rf "$scratch"' EXIT

postgres initdb --username wavegauge --auth trust --encoding UTF8 --locale C --no-sync
postgres pg_ctl start --log "$scratch/log" --options "-F -h '' -p 5432 -k $scratch"
url="postgres://wavegauge@localhost:5432/postgres?host=$scratch"
export PGOPTIONS="-c client_min_messages=warning"
for migration in migrations/*.sql; do
    "$programs/psql" --no-psqlrc --quiet --set ON_ERROR_STOP=1 --single-transaction --file "$migration" "$url" >/dev/null
done
unset PGOPTIONS

# The variable's value is new each time, so Cargo always compiles the crate.
WAVEGAUGE_DESCRIBE_QUERIES=$scratch SQLX_OFFLINE_DIR=$scratch/queries DATABASE_URL=$url \
    cargo check --quiet --lib

if [ "${1:-}" = --check ]; then
    diff --recursive .sqlx "$scratch/queries" || {
        echo ".sqlx is out of date: run tools/check-queries.sh" >&2
        exit 1
    }
else
    rm -rf .sqlx
    cp -r "$scratch/queries" .sqlx
fi
