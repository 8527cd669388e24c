#!/bin/sh
# Run from the repository's root. npm writes its own lock file last, when an install is whole.
set -eu

# The linters and the tests may ask at the same time.
exec 9<package-lock.json
flock 9

if [ -z "$(find node_modules/.package-lock.json -newer package-lock.json 2>/dev/null)" ]; then
  npm ci --no-audit --no-fund
fi
