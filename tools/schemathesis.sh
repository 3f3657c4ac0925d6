#!/bin/sh
# Runs Schemathesis (pip install schemathesis) against openapi.yaml, on a service of its own.
# WAVEGAUGE names the binary. Arguments go to `schemathesis run`, such as --max-examples 500.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
data=$(mktemp -d)
unset DATABASE_URL

"${WAVEGAUGE:-$root/target/debug/wavegauge}" serve --listen 127.0.0.1:0 --data-dir "$data" 2>"$data/log" &
server=$!
trap 'kill $server; wait $server; grep ERROR "$data/log" || true; rm -rf "$data"' EXIT
until url=$(grep -o 'http://.*' "$data/log"); do kill -0 $server; sleep 0.2; done
for step in 'before/modules?' 'after/modules?parent=before&'; do
    curl -fsS -o /dev/null "$url/v1/projects/demo/commits/${step}name=fir&branch=main&wait=60" \
        --data-binary "@$root/examples/allocated/${step%%/*}/fir.mir"
done

cd "$data"
echo 'parameters = { "query.wait" = 0 }' >unknown.toml
cat >stored.toml <<TOML
[parameters]
"query.wait" = 0
"path.project" = "demo"
"path.commit" = "after"
"query.head" = "after"
"query.kernel" = "fir"
"query.module" = "fir"
TOML
# A schema cannot say which files are MIR or which cursors are real, so requests that fit it may be refused.
for names in stored unknown; do
    # Any bytes are a file, so an upload's body cannot be of the wrong type.
    cat >>$names.toml <<TOML
[[operations]]
include-operation-id = "upload_module"
checks.negative_data_rejection.enabled = false
TOML
    schemathesis --config-file $names.toml run "$root/openapi.yaml" --url "$url" \
        --exclude-checks positive_data_acceptance "$@"
done
