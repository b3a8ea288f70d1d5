# shellcheck shell=bash
# What the scripts in this folder share. They print to standard error only.
set -euo pipefail

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
build=${JVMBPF_BUILD:-$root/build}

fail() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# missing_packages SECTION...: the lines of tools/packages that no installed package satisfies.
missing_packages() {
  dpkg-query -W -f '${db:Status-Status} ${Package} ${Provides}\n' | tr -d , |
    awk -v wanted=" $* " '
      NR == FNR { if ($1 == "installed") for (i = 2; i <= NF; i++) present[$i]; next }
      /^\[/ { active = index(wanted, " " substr($1, 2, length($1) - 2) " "); next }
      !active || /^#/ || !NF { next }
      { for (i = 1; i <= NF; i++) if ($i in present) next; print }
    ' - "$root/tools/packages"
}

# install_packages SECTION...
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "There is no apt here, so what tools/packages lists is taken to be installed." >&2
    return
  fi
  local missing
  missing=$(missing_packages "$@" | paste -sd,)
  [[ $missing ]] || return 0
  ((EUID == 0)) || fail "packages are missing ($missing); run this with sudo to install them"
  echo "Installing $missing" >&2
  apt-get -qq update >&2
  DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 apt-get -qq -y -o DPkg::Lock::Timeout=300 \
    --no-install-recommends --no-remove satisfy "$missing" >&2 </dev/null
}

install_node_modules() {
  [[ $root/node_modules/.package-lock.json -nt $root/package-lock.json ]] ||
    npm ci --prefix "$root" --ignore-scripts --no-audit --no-fund >&2
}

# configure CMAKE_OPTION...: a build folder that exists keeps its compiler and other settings.
configure() {
  local generator=()
  [[ -f $build/CMakeCache.txt ]] || generator=(-G Ninja)
  cmake -S "$root" -B "$build" "${generator[@]}" --log-level=WARNING "$@" >&2
}

# compile TARGET...
compile() {
  cmake --build "$build" --parallel "$(nproc)" --target "$@" >&2 </dev/null
}

# Under sudo, what was built goes to the owner of the checkout, who can then rebuild or remove it.
hand_back() {
  ((EUID == 0)) && [[ ! -O $root ]] || return 0
  local made
  for made in "$build" "$root/node_modules"; do
    [[ ! -e $made ]] || chown -Rh --reference="$root" "$made"
  done
}
trap hand_back EXIT
