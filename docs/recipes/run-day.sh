#!/bin/sh
# Runs every load of a PostgreSQL build for one day, in order, and stops at the first that fails.
#
#   run-day.sh BUILD-FOLDER DATE
set -eu

build=$1
day=$2
scripts=$(jq -r '.loads[].script' "$build/manifest.json")

printf '%s\n' "$scripts" | while IFS= read -r script; do
  psql -X -q -v run_date="$day" -f "$build/$script" </dev/null
done
