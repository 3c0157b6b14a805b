#!/usr/bin/env bash
# Installs the real servers and tools that the tests use, on Debian or Ubuntu.
# Debian's packages go into the system. conda-forge's go into .tools, where the tests look for them.
set -euo pipefail
cd "$(dirname "$0")/.."

debian=(haproxy prometheus postgresql chromium curl openssl sqlite3 iproute2 nftables conntrack wrk)
conda=(grpcurl etcd 'kubernetes-server=1.34' 'kubernetes-client=1.34' kubernetes-helm)
conda_programs=(grpcurl etcd kube-apiserver kube-controller-manager kubectl helm)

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

for program in "${conda_programs[@]}"; do
  [ -x ".tools/bin/$program" ] && continue
  installer=$(command -v micromamba || command -v mamba || command -v conda) ||
    fail "$program comes from conda-forge. Install micromamba, mamba or conda, and run this again."
  rm -rf .tools
  "$installer" create --yes --quiet --prefix "$PWD/.tools" --override-channels --channel conda-forge "${conda[@]}"
  break
done
echo "The test tools are installed."
