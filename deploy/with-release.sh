#!/usr/bin/env bash
# Runs a command with the source of a release in a temporary folder, which
# TIDEMARK_TEST_RELEASE names. See testenv/README.md.
set -euo pipefail
cd "$(dirname "$0")/.."

if [ $# -lt 2 ] || [ -z "$1" ]; then
	echo "usage: $0 COMMIT COMMAND..." >&2
	exit 2
fi
release=$1
shift
if ! git cat-file -e "$release^{commit}" 2>/dev/null; then
	echo "release $release is not in this clone's history; if the clone is shallow, run: git fetch --unshallow --tags" >&2
	exit 1
fi

TIDEMARK_TEST_RELEASE=$(mktemp -d)
export TIDEMARK_TEST_RELEASE
trap 'rm -rf "$TIDEMARK_TEST_RELEASE"' EXIT
git archive "$release" | tar -x -C "$TIDEMARK_TEST_RELEASE"
echo "== release $release"
"$@"
