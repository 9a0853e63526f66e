#!/usr/bin/env bash
# Prints the licences and notices of Go and of every module in the binary for GOOS and GOARCH.
set -euo pipefail
cd "$(dirname "$0")/.."
export CGO_ENABLED=0 GOWORK=off LC_ALL=C
shopt -s nullglob nocaseglob

# show TITLE ROOT FOLDER... prints the notices in the folders, and fails if they hold no licence.
show() {
	local title=$1 root=$2 folder file licensed=
	shift 2
	printf '\n======== %s\n' "$title"
	for folder in "$@"; do
		for file in "$folder"/{licen[cs]e,copying,notice,patents}*; do
			[[ -f $file && $file != *.go ]] || continue
			printf '\n-------- %s\n\n' "${file#"$root"/}"
			cat "$file"
			[[ ${file##*/} != [LlCc]* ]] || licensed=1
		done
	done
	if [[ -z $licensed ]]; then
		echo "$title has no licence file in $root; it cannot be shipped without one" >&2
		exit 1
	fi
}

echo "Tidemark's binary contains the software below, unchanged. \`go mod download MODULE@VERSION\` fetches a module's source."
goroot=$(go env GOROOT)
show "$(go env GOVERSION)" "$goroot" "$goroot"

packages=$(go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}}	{{.Dir}}	{{$.Dir}}{{end}}{{end}}' ./cmd/tidemark)
cut -f 1,2 <<<"$packages" | sort -u | while IFS=$'\t' read -r module root; do
	# Code that a module took from elsewhere has its own licence, in or above its package's folder.
	folders=()
	while IFS= read -r folder; do
		folders+=("$folder")
	done < <(awk -F '\t' -v module="$module" '$1 == module {
		for (folder = $3; length(folder) > length($2); sub(/\/[^\/]*$/, "", folder)) print folder
		print $2
	}' <<<"$packages" | sort -u)
	show "$module" "$root" "${folders[@]}"
done
