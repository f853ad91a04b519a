#!/usr/bin/env bash
# Installs Wine, and for it Python, PowerShell, Node and agents, all into one folder.
# Exits with 75 if Wine cannot be had here. Usage: install.sh FOLDER UV
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd) checkout=$PWD uv=$(realpath -s "$2")
cannot() { echo "Wine cannot be had here: $1" >&2; exit 75; }
[ "$(uname -sm)" = "Linux x86_64" ] || cannot "it takes Linux on x86-64."
for program in mmdebstrap micromamba npm unshare; do
    command -v $program >/dev/null || cannot "$program is not installed."
done
unshare --map-root-user --mount --net true 2>/dev/null || cannot "no namespace can be made."
mkdir -p "$1" && cd "$1"

# Wine 8 cannot load pydantic-core, so this is Debian 13's.
if [ ! -x debian/usr/bin/wine ]; then
    rm -rf debian
    mmdebstrap --quiet --variant=apt --include=wine,wine64 trixie debian ||
        cannot "Debian 13's packages are out of reach."
fi
for package in python=3.12 powershell nodejs=22 m2-bash; do
    [ -d "${package%=*}" ] || micromamba create --yes --quiet --platform win-64 \
        --prefix "$PWD/${package%=*}" --override-channels --channel conda-forge $package
done
cp python/Library/bin/*.dll python/ # or they would have to be on every test's PATH

pinned() { node -p "require('$checkout/tests/agents/package.json').dependencies['$1']"; }
unpack() { mkdir -p "$1" && tar -xzf "$(npm pack --silent "$2")" -C "$1" --strip-components 1; }
unpack claude "@anthropic-ai/claude-code-win32-x64@$(pinned @anthropic-ai/claude-code)"
unpack codex "@openai/codex@$(pinned @openai/codex)-win32-x64"
rm -f ./*.tgz

rm -rf venv
"$uv" pip install --quiet --system-certs --python "$(dirname "$uv")/python" \
    --target venv/Lib/site-packages --python-platform x86_64-pc-windows-msvc --python-version 3.12 \
    --constraint "$checkout/constraints.txt" --requirement "$checkout/pyproject.toml" --extra test \
    editables hatchling pip
ln -s "$here/git_bridge.py" venv/Lib/site-packages/sitecustomize.py
mkdir -p bin && touch bin/git.exe # to be found on PATH; the bridge runs in its place

cd "$checkout"
wine() { "$(dirname "$uv")/python" "$here/run.py" "$OLDPWD" "$@"; }
wine python/python.exe -m venv --without-pip "Z:$OLDPWD/venv"
wine venv/Scripts/python.exe -m pip install --quiet --no-index --no-deps --no-build-isolation -e .
