# shellcheck shell=bash
# shellcheck disable=SC2034 # The variables are for the scripts that source this.
# Sourced by the other scripts here, from the top of the checkout.

target=$(mkdir -p "${CARGO_TARGET_DIR:-target}" && cd "${CARGO_TARGET_DIR:-target}" && pwd -P)
version=$(sed -n 's/^version = "\(.*\)"$/\1/p' Cargo.toml)
# As Lambda names it: x86_64 or arm64.
own_processor=$(uname -m | sed s/aarch64/arm64/)

fail() {
    echo "error: $*" >&2
    exit 1
}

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

# Installs the conda-forge packages that follow $1 in the folder $1, unless they are there already.
conda_install() {
    local prefix=$1
    shift
    # The stamp is written last, so an interrupted install starts again.
    if ! cmp -s <(echo "$*") "$prefix/installed.txt"; then
        rm -rf "$prefix"
        micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "$@"
        echo "$*" >"$prefix/installed.txt"
    fi
}

# Puts docker-registry on PATH. Debian's package is unpacked and not installed, since installing it
# starts a registry that listens on every interface.
use_registry() {
    local prefix=$target/ci/registry
    ! command -v docker-registry >/dev/null || return 0
    if [[ ! -f $prefix/installed.txt ]]; then
        require apt-get apt
        rm -rf "$prefix"
        mkdir -p "$prefix/lists/partial"
        # With package lists of its own, apt needs no root.
        local apt=(apt-get --quiet -o "Dir::State::Lists=$prefix/lists" -o "Dir::Cache=$prefix")
        (cd "$prefix" && "${apt[@]}" update && "${apt[@]}" download docker-registry)
        dpkg-deb --extract "$prefix"/docker-registry_*.deb "$prefix"
        rm -rf "$prefix/lists" "$prefix"/*.bin "$prefix"/*.deb
        touch "$prefix/installed.txt"
    fi
    PATH=$prefix/usr/bin:$PATH
}

# Fails unless the program $1 is on PATH. $2 is the Debian package that has it.
require() {
    command -v "$1" >/dev/null || fail "this needs $1, which Debian has in the package $2"
}

# Rust's name for Linux on the processor $1.
linux_triple() {
    case $1 in
    x86_64) echo x86_64-unknown-linux-gnu ;;
    arm64) echo aarch64-unknown-linux-gnu ;;
    *) fail "the processor must be x86_64 or arm64, not $1" ;;
    esac
}

has_standard_library() {
    [[ -d $(rustc --print target-libdir --target "$1") ]]
}

# For where rustup cannot add a target: fetches the source from which CARGO_UNSTABLE_BUILD_STD builds
# its standard library. That option is unstable, so it is only a way to test.
use_standard_library_source() {
    local source=$target/ci/rust-src
    conda_install "$source" "rust-src=$(rustc --version | cut -d' ' -f2)"
    export __CARGO_TESTS_ONLY_SRC_ROOT=$source/lib/rustlib/src/rust/library
}

# Zips the binary $1 as $2. Lambda runs it as another user, so no umask may reach the zip:
# https://docs.aws.amazon.com/lambda/latest/dg/troubleshooting-deployment.html
zip_functions() {
    chmod 755 "$1"
    python3 -m zipfile --create "$2" "$1"
}

# Fails if the binary $1 needs a dynamic loader or a shared library.
check_static() {
    local headers
    headers=$(readelf --program-headers --dynamic "$1") || fail "readelf cannot read $1"
    if grep -E 'INTERP|NEEDED' <<<"$headers" >&2; then
        fail "$1 needs a dynamic loader or a shared library"
    fi
    echo "$(basename "$1") is static"
}

# Fails if the binary $1 needs a newer glibc than the provided.al2023 runtime has.
check_glibc() {
    local needed lambda_glibc=2.34
    needed=$(LC_ALL=C grep -aoE 'GLIBC_[0-9.]+' "$1" | cut -d_ -f2 | sort -V | tail -1) ||
        fail "$1 names no glibc version"
    printf '%s\n' "$needed" "$lambda_glibc" | sort -V -C ||
        fail "$1 needs glibc $needed, but Lambda has $lambda_glibc"
    echo "$(basename "$1") needs glibc $needed"
}
