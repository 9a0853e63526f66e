#!/usr/bin/env bash
# Builds the release archives and their checksums. Usage: deploy/dist.sh VERSION
set -euo pipefail
cd "$(dirname "$0")/.."

version=${1:?usage: deploy/dist.sh VERSION}
if [[ ! $version =~ ^[A-Za-z0-9][A-Za-z0-9.+_-]*$ ]]; then
	echo "the version '$version' cannot be part of a file name; use one such as v1.2.3" >&2
	exit 2
fi

out=bin/dist
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
rm -rf "$out"
mkdir -p "$out"

for target in linux/amd64 linux/arm64 darwin/amd64 darwin/arm64; do
	name=tidemark_${version}_${target/\//_}
	mkdir -p "$stage/$name/deploy"
	CGO_ENABLED=0 GOOS=${target%/*} GOARCH=${target#*/} \
		GOWORK=off go build -trimpath -ldflags "-s -w -X main.version=$version" -o "$stage/$name/tidemark" ./cmd/tidemark
	GOOS=${target%/*} GOARCH=${target#*/} deploy/notices.sh >"$stage/$name/THIRD_PARTY_NOTICES"
	cp -R README.md CHANGELOG.md docs "$stage/$name"
	cp -R deploy/{README.md,systemd,prometheus,grafana} "$stage/$name/deploy"
	# Unpacked by root, the files must not belong to whoever has the builder's uid.
	tar --owner=0 --group=0 --numeric-owner -czf "$out/$name.tar.gz" -C "$stage" "$name"
	echo "$out/$name.tar.gz"
done

cd "$out"
if command -v sha256sum >/dev/null; then
	sha256sum -- *.tar.gz
else
	shasum -a 256 -- *.tar.gz
fi >SHA256SUMS
echo "$out/SHA256SUMS"
