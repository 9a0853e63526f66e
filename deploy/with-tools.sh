#!/usr/bin/env bash
# Runs a command with the tools that validate this folder on PATH. The first use installs them.
set -euo pipefail

packages=(docker-compose==5.5.1 etcd==3.4.16 kubernetes-client==1.34.3 kubernetes-server==1.34.3 prometheus==2.34.0)
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/tidemark/deploy-tools

# The list is written last, so an interrupted install is done again.
if [ "$(cat "$prefix/installed" 2>/dev/null)" != "${packages[*]}" ]; then
	if ! command -v micromamba >/dev/null; then
		echo "micromamba is not on PATH: install it (https://mamba.readthedocs.io)" >&2
		exit 1
	fi
	echo "installing ${packages[*]}" >&2
	rm -rf "$prefix"
	micromamba create --yes --quiet --no-deps --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}"
	echo "${packages[*]}" >"$prefix/installed"
fi

export PATH=$prefix/bin:$PATH

# conda-forge's Prometheus comes without promtool. Unpacking Debian's needs no root.
if ! command -v promtool >/dev/null; then
	if ! command -v apt-get >/dev/null; then
		echo "promtool is not on PATH: install it from a Prometheus release" >&2
		exit 1
	fi
	unpacked=$(mktemp -d)
	(
		cd "$unpacked"
		# Later releases of Debian give it a package of its own.
		apt-get download promtool 2>/dev/null || apt-get download prometheus
		dpkg-deb --extract ./*.deb .
		mv usr/bin/promtool "$prefix/bin"
	)
	rm -rf "$unpacked"
fi

exec "$@"
