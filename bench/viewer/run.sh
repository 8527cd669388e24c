#!/bin/sh
# run.sh [BUILD_DIR [PAGE...]]: times the HTML page. PAGE is large, diff, storm, day or full_day; the
# default is all but the last. Needs `npm ci`, chromium, flamehost and write_fixture_pages.
set -eu
root=$(cd "$(dirname "$0")/../.." && pwd)
build=${1:-$root/build/test}
[ $# -eq 0 ] || shift
esbuild "$root/bench/viewer/viewer_bench.ts" --bundle --platform=node --external:playwright-core \
  --log-level=warning --outfile="$build/viewer_bench.js"
NODE_PATH=$root/node_modules node "$build/viewer_bench.js" "$build/tests/browser/write_fixture_pages" "$@"
