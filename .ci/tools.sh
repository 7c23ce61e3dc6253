# shellcheck shell=bash
# Sourced by the other scripts here, from the top of the checkout.

target=$(realpath -m "${CARGO_TARGET_DIR:-target}")

# Puts the tools pinned in .ci/requirements/$1.txt on PATH, installing them first if need be.
use_tools() {
    local requirements=.ci/requirements/$1.txt venv=$target/ci/$1
    # The copy is made last, so an interrupted install starts again.
    if ! cmp -s "$requirements" "$venv/installed.txt"; then
        python3 -m venv --clear "$venv"
        "$venv/bin/pip" install --quiet --disable-pip-version-check --no-compile --requirement "$requirements"
        cp "$requirements" "$venv/installed.txt"
    fi
    PATH=$venv/bin:$PATH
}
