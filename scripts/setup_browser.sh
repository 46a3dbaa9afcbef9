#!/usr/bin/env bash
# Installs Chromium for the report's tests. Where it cannot, it says how, and those tests skip.
# With the argument `firefox` it also installs Firefox, in which the same tests then run.
source "$(dirname "$0")/common.sh"

# Debian has no geckodriver.
if [ "${1:-}" = firefox ] && [ ! -x .cache/firefox/bin/geckodriver ]; then
  command -v micromamba >/dev/null || fail "Install micromamba, or put firefox and geckodriver on the PATH."
  micromamba create --quiet --yes --prefix "$ROOT/.cache/firefox" --channel conda-forge firefox geckodriver
fi

command -v chromium >/dev/null && command -v chromedriver >/dev/null && exit

install() {
  apt-get install -y -qq --no-install-recommends chromium chromium-driver >/dev/null 2>&1
}

if [ "$(id -u)" = 0 ] && grep -qs '^ID=debian' /etc/os-release; then
  echo "Installing Debian's chromium and chromium-driver for the report's tests"
  install || { apt-get update -qq && install; } || fail "apt-get could not install chromium."
else
  echo "The report's browser tests will be skipped: put chromium and chromedriver on the PATH."
fi
