#!/bin/sh
# Installs the programs that the tests drive. Tests that need a missing one say that they skipped.
set -eu

missing=""
command -v chromium >/dev/null || missing="$missing chromium"

if [ -n "$missing" ]; then
    if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $missing >/dev/null
    else
        echo "Skipped installing$missing: that needs root and apt-get."
    fi
fi
