#!/bin/bash
# Unpacks Debian's lmod or environment-modules into ./root, with its paths
# rewritten. The two packages conflict, and each would change every login shell,
# so neither is installed.
#
#   unpack.sh PACKAGE
set -euo pipefail
apt-get download -qq "${1:?usage: $0 PACKAGE}"
dpkg -x ./"$1"_*.deb root
grep -rlI '/usr/\|/etc/' root | xargs sed -i -E \
	"s#/(usr/share/(lmod|modules)|usr/lib/[^/]*/(modulecmd|libtclenvmodules)|etc/(lmod|environment-modules))#$PWD/root&#g"
