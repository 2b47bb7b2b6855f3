# Sourced by the other scripts: the Debian and Ubuntu packages that FyDB needs.

build_packages="gcc libc6-dev binutils meson ninja-build pkg-config liburing-dev libxxhash-dev
libzstd-dev libutf8proc-dev libyajl-dev"
test_packages="g++ bsdutils libcmocka-dev libcsv-dev python3"

# Says which of the packages are missing, and installs those.
install_missing() {
    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian or Ubuntu. Going on as if it had the equivalents of:" "$@" >&2
        return
    fi
    missing=
    for package in "$@"; do
        dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null | grep -q ' installed$' ||
            missing="$missing $package"
    done
    [ -n "$missing" ] || return 0
    echo "Installing missing packages:$missing" >&2
    as_root=
    [ "$(id -u)" = 0 ] || as_root=sudo
    $as_root apt-get update -qq >&2
    # shellcheck disable=SC2086
    $as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends $missing >&2
}

# configure DIR [OPTION]...: makes the build folder, or gives an existing one the options.
configure() {
    folder=$1
    shift
    if [ -f "$folder/build.ninja" ]; then
        meson setup --reconfigure "$@" "$folder" "$root" >"$folder/setup.log" ||
            { cat "$folder/setup.log" >&2; return 1; }
    else
        meson setup "$@" "$folder" "$root" >&2
    fi
}
