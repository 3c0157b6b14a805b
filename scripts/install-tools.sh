#!/usr/bin/env bash
# Installs the real servers and tools that the tests use, on Debian or Ubuntu.
# Debian's packages go into the system. conda-forge's go into .tools, where the tests look for them.
set -euo pipefail
cd "$(dirname "$0")/.."

debian=(haproxy prometheus prometheus-haproxy-exporter postgresql pgbouncer chromium curl openssl sqlite3 iproute2 nftables conntrack wrk python3-grpcio python3-protobuf protobuf-compiler protobuf-compiler-grpc libprotobuf-dev
  prometheus-node-exporter python3-prometheus-client)
conda=(grpcurl etcd 'kubernetes-server=1.34' 'kubernetes-client=1.34' kubernetes-helm)
conda_programs=(grpcurl etcd kube-apiserver kube-controller-manager kube-proxy kubectl helm)

fail() {
  echo "error: $1" >&2
  exit 1
}

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

command -v apt-get >/dev/null || fail "there is no apt-get here. Put these on PATH another way: ${debian[*]} ${conda_programs[*]}"
missing=()
for package in "${debian[@]}"; do
  [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
done
if [ ${#missing[@]} -gt 0 ]; then
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
fi

from_conda() {
  local folder=$1 installer
  shift
  installer=$(command -v micromamba || command -v mamba || command -v conda) ||
    fail "these come from conda-forge: $*. Install micromamba, mamba or conda, and run this again."
  rm -rf "$folder"
  "$installer" create --yes --quiet --prefix "$PWD/$folder" --override-channels --channel conda-forge "$@"
}

for program in "${conda_programs[@]}"; do
  [ -x ".tools/bin/$program" ] || from_conda .tools "${conda[@]}"
done
# The package and the libraries are tested on Node 24 as well as on the Node that runs the tests.
if [ ! -x .tools/bin/node24 ]; then
  from_conda .tools/node24 nodejs=24
  ln -s ../node24/bin/node .tools/bin/node24
fi
# Debian's Prometheus is built without Kubernetes discovery, which the gateway's is compared with.
if [ ! -x .tools/bin/prometheus-upstream ]; then
  from_conda .tools/prometheus-upstream prometheus
  ln -s ../prometheus-upstream/bin/prometheus .tools/bin/prometheus-upstream
fi
echo "The test tools are installed."
