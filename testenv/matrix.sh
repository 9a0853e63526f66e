#!/usr/bin/env bash
# Runs the end-to-end cases on each row of servers, and prints a table of the results.
# Arguments go to go test. ROWS is a regular expression that picks rows.
set -uo pipefail
cd "$(dirname "$0")/.." || exit

# MySQL/GTIDs/engine: each MySQL with GTIDs on and off, and each engine at least once.
# MariaDB always has GTIDs of its own kind.
rows=(
	5.7/off/elasticsearch-8
	5.7/on/elasticsearch-8
	8.0/off/elasticsearch-8
	8.0/on/opensearch-2
	8.4/off/opensearch-3
	8.4/on/elasticsearch-9
	8.4/off/elasticsearch-7
	9/off/elasticsearch-9
	9/on/elasticsearch-8
	mariadb/off/opensearch-3
)

# Many cases are written in SQL that MySQL 5.7 lacks, so it runs these.
cases57='^Test(MySQL57|CommitHeldBySemiSync|SplittingProxy)|^TestScripts$/^(tail|statement|shards|shards_moves|shaped_includes)$'

# The build of Elasticsearch 7 has no vectors, flattened fields or data streams.
skipped7=$(sed -n 's/^func \(Test[A-Za-z]*\)(.*/^\1$|/p' testenv/e2e/{documents,manual}/embeddings*_test.go | tr -d '\n')
skipped7+='Scripts/^(embeddings_|wait_ids_vectors|check_embedders|keys_from_data)'
skipped7+='|DataStreamTemplate|^TestTemplates/^data_stream$|^TestDocsRecipes$/^wordpress$'

if ! picked=$(printf '%s\n' "${rows[@]}" | grep -E -e "${ROWS:-.}"); then
	echo "ROWS=${ROWS:-} matches none of: ${rows[*]}" >&2
	exit 2
fi

# A server that already runs would stand in for the row's own.
unset TIDEMARK_TEST_MYSQL TIDEMARK_TEST_SEARCH
trap 'exit 130' INT
logs=$(mktemp -d "${TMPDIR:-/tmp}/tidemark-matrix-XXXXXX") || exit

# Each package of cases would otherwise build the binary for itself.
if [ -z "${TIDEMARK_TEST_BINARY:-}" ]; then
	make build || exit
	export TIDEMARK_TEST_BINARY=$PWD/bin/tidemark
fi

format='%-8s %-6s %-16s %-7s %7s %7s %8s %8s\n'
table=$(printf "$format" MySQL GTIDs Engine Result Passed Failed Skipped Seconds)
status=0
for row in $picked; do
	IFS=/ read -r mysql gtid engine <<<"$row"
	log=$logs/${row//\//_}.log
	echo "== $row, logged in $log"
	began=$SECONDS
	case $mysql in
	5.7) own=(-tags full,mysql57 -run "$cases57") ;;
	mariadb) own=(-tags full,mariadb) ;;
	*) own=(-tags full) ;;
	esac
	if [ "$engine" = elasticsearch-7 ]; then
		own+=(-skip "$skipped7")
	fi
	TIDEMARK_TEST_MYSQL_VERSION=$mysql TIDEMARK_TEST_GTID=$gtid TIDEMARK_TEST_ENGINE=$engine \
		go run ./testenv/cmd/testenv exec -- go test -count=1 -timeout 45m -v ./testenv/e2e/... "${own[@]}" "$@" >"$log" 2>&1
	code=$?
	count() { grep -c "^ *--- $1: " "$log"; }
	result=ok
	if [ $code -ne 0 ]; then
		result=FAILED status=1
		grep '^ *--- FAIL: ' "$log" || tail -n 20 "$log"
	elif [ "$(count PASS)" = 0 ]; then
		result=EMPTY status=1
	fi
	table+=$'\n'$(printf "$format" "$mysql" "$gtid" "$engine" $result "$(count PASS)" "$(count FAIL)" "$(count SKIP)" $((SECONDS - began)))
done
printf '\n%s\n' "$table"
exit $status
