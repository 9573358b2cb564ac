# shellcheck shell=bash
# Helpers that the other scripts source.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/askroute
export root cache

die() {
  echo "$*" >&2
  exit 1
}

# Installs Debian packages, or names them where that is not allowed.
install_packages() {
  (($#)) || return 0
  local run=(env DEBIAN_FRONTEND=noninteractive)
  if ((EUID != 0)); then
    run=(sudo "${run[@]}")
    [[ -t 0 ]] || run=(sudo --non-interactive "${run[@]:1}")
  fi
  echo "Installing $*" >&2
  { "${run[@]}" apt-get update -qq && "${run[@]}" apt-get install -qq --yes --no-install-recommends "$@"; } >&2 ||
    die "Could not install them. As root on Debian, run: apt-get install $*"
}

# need COMMAND:PACKAGE... installs the package of each command that is missing.
need() {
  local pair missing=()
  for pair; do
    command -v "${pair%%:*}" >/dev/null || missing+=("${pair#*:}")
  done
  install_packages "${missing[@]}"
}

# What librdkafka needs to compile.
need_build_tools() {
  need cc:gcc c++:g++ make:make pkg-config:pkg-config
  local missing=()
  pkg-config --exists zlib || missing+=(zlib1g-dev)
  pkg-config --exists openssl || missing+=(libssl-dev)
  pkg-config --exists libcurl || missing+=(libcurl4-openssl-dev)
  install_packages "${missing[@]}"
}
