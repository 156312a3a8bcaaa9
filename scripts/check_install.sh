#!/usr/bin/env bash
# Run the main job outside the checkout: from a wheel, from a git URL, and with the lowest
# declared dependencies. Usage: scripts/check_install.sh PYTHON...   (needs uv; the oldest first)
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cp "$root"/examples/example4/*.csv .
uv build -q --wheel --out-dir dist "$root"

check() {
    local python=$1
    shift
    echo "== $python: $*"
    rm -rf env
    uv venv -q --python "$python" env
    uv pip install -q --python env "$@"
    env/bin/raostat test sample.csv --null null.csv --reference reference.csv --seed 1 \
        --report report.html 2>notes | grep "^p-value: *0\.0[0-4]" || { cat notes; exit 1; }
}

for python in "$@"; do
    check "$python" dist/*.whl
    check "$python" "git+file://$root"
done
check "$1" --resolution lowest-direct "$root"
