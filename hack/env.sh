# shellcheck shell=bash
# Sourced by the scripts beside it: finds the checkout and puts what hack/setup installs on PATH.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export PATH="$root/.venv/bin:$root/.tools/bin:$PATH"

say() { echo "$*" >&2; }
have() { command -v "$1" >/dev/null; }
