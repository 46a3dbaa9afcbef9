#!/usr/bin/env bash
# Installs Chromium for the report's tests. Where it cannot, it says how, and those tests skip.
source "$(dirname "$0")/common.sh"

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
