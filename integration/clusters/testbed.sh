# shellcheck shell=bash
# What the throwaway test clusters share. Needs root and Debian. A cluster's
# script sets the variables below, defines start, ready and exports, sources
# this file and calls main, which gives it these commands:
#
#   eval "$(CLUSTER.sh up)"     starts it, and puts its clients first on PATH
#   CLUSTER.sh on HOST CMD...   runs a command on one of its hosts
#   CLUSTER.sh down
#
# Every host has its own network, hostname, mount and PID namespaces and shares
# the file system. No route leads in or out, and the machine's own interfaces
# and /etc/hosts are not touched. The namespaces are anonymous, so ending the
# process in HOST.pid ends the host and all that runs on it, like a power cut.
# Clusters with different values of TESTBED_HOME, a folder, run side by side.
set -euo pipefail

: "${name:?the name of the cluster}" "${hosts:?its hosts, the one with the clients first}"
: "${net:?the first three bytes of its addresses}"

dir=${TESTBED_HOME:-${TMPDIR:-/tmp}}/salvo-testbed-$name
pkg=${TMPDIR:-/tmp}/salvo-testbed-$name-pkg # for packages that are unpacked and not installed; it outlives "down"
as_user=()   # a prefix for commands that must not run as root
export PATH=$PATH:/usr/sbin:/sbin

# Runs a command under the lock that keeps clusters from using apt at once.
with_apt() {
	(
		flock 9
		export DEBIAN_FRONTEND=noninteractive
		"$@" 9>&-
	) 9>"${TMPDIR:-/tmp}/salvo-testbed.lock"
}

# Installs those of the given packages that are missing, without starting their services.
need() {
	[[ -z $(missing "$@") ]] || with_apt install_missing "$@"
}

# Has the cluster's "unpack" fill $pkg, unless another cluster of its kind has done so or is at it.
need_unpacked() { [[ -f $pkg/done ]] || with_apt unpack_missing; }

unpack_missing() {
	[[ ! -f $pkg/done ]] || return 0
	mkdir -p "$pkg"
	apt-get update -qq
	unpack
	touch "$pkg/done"
}

missing() {
	local package
	for package; do
		[[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || echo "$package"
	done
}

# Looks again, since another cluster may have had the lock first.
install_missing() {
	[[ $(missing "$@") ]] || return 0
	apt-get update -qq
	RUNLEVEL=1 apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=120 -o Dpkg::Options::=--force-unsafe-io "$@"
}

retry() {
	local limit=$((SECONDS + 60))
	until "$@" &>/dev/null; do
		((SECONDS < limit)) || { echo "timed out: $* (logs are in $dir)" >&2; return 1; }
		sleep 0.1
	done
}

# Prints the pid that holds a host's namespaces; fails if it is gone or reused.
holder() {
	local pid
	[[ -f $dir/$1.pid ]] && pid=$(<"$dir/$1.pid") &&
		grep -qsaF "$dir/hosts" "/proc/$pid/cmdline" && echo "$pid"
}

root_on() {
	local pid
	pid=$(holder "$1") || { echo "host $1 is not up" >&2; return 1; }
	nsenter -t "$pid" -n -u -m --pid="/proc/$pid/ns/pid_for_children" env -C "$PWD" "${@:2}"
}

on() { root_on "$1" "${as_user[@]}" "${@:2}"; }

running() {
	local host
	for host in "${hosts[@]}"; do holder "$host" >/dev/null || return; done
}

boot() {
	# shellcheck disable=SC2016 # expanded by the inner shell, which is the host's init
	setsid unshare --net --uts --mount --pid --kill-child --mount-proc bash -ec '
		mount --bind "$2" /etc/hosts; ip link set lo up; hostname "$1"; echo booted
		sleep infinity & wait' init "$1" "$dir/hosts" </dev/null &>"$dir/$1.out" &
	echo $! >"$dir/$1.pid"
	# Entering it any sooner could make the visitor its init, and end it on leaving.
	retry grep -qx booted "$dir/$1.out"
}

# Starts the hosts, joined by a bridge on the first. Each other one's link is eth0.
boot_hosts() {
	local i first
	need iproute2
	mkdir -p "$dir/bin"
	echo "127.0.0.1 localhost" >"$dir/hosts"
	for i in "${!hosts[@]}"; do echo "$net.$((i + 10)) ${hosts[i]}"; done >>"$dir/hosts"
	for i in "${!hosts[@]}"; do boot "${hosts[i]}"; done
	first=$(holder "${hosts[0]}")
	nsenter -t "$first" -n ip link add br0 up type bridge
	nsenter -t "$first" -n ip addr add "$net.10/24" dev br0
	for ((i = 1; i < ${#hosts[@]}; i++)); do
		nsenter -t "$first" -n ip link add "to-${hosts[i]}" up master br0 type veth peer eth0 netns "$(holder "${hosts[i]}")"
		root_on "${hosts[i]}" ip addr add "$net.$((i + 10))/24" dev eth0
		root_on "${hosts[i]}" ip link set eth0 up
	done
}

# wrap FOLDER COMMAND... makes clients that run on the first host when called
# from outside. Jobs inherit them through PATH, and on a host they stay there.
wrap() {
	local command first
	first=$(holder "${hosts[0]}")
	for command in "${@:2}"; do
		cat >"$dir/bin/$command" <<-END
			#!/bin/sh
			[ /etc/hosts -ef "$dir/hosts" ] && exec "$1/$command" "\$@"
			exec nsenter -t $first -n -u -m --pid=/proc/$first/ns/pid_for_children env -C "\$PWD" ${as_user[*]} "$1/$command" "\$@"
		END
		chmod +x "$dir/bin/$command"
	done
}

down() {
	local host pid init
	for host in "${hosts[@]}"; do
		pid=$(holder "$host") || continue
		# unshare exits once its child, the host's init, and all below it are gone.
		init=$(<"/proc/$pid/task/$pid/children")
		kill -KILL "${init% }"
		retry test ! -e "/proc/$pid/ns/net"
	done
	rm -rf "$dir"
}

main() {
	((EUID == 0)) || { echo "$0 needs root, to make namespaces" >&2; exit 2; }
	case ${1:-} in
	up)
		cd /
		if ! { running && ready; } &>/dev/null; then
			down
			start >&2
			retry ready
		fi
		exports
		printf 'export PATH=%q:"%s"\n' "$dir/bin" "\$PATH"
		;;
	on) on "${@:2}" ;;
	down) down ;;
	*) echo "usage: $0 up | down | on HOST COMMAND..." >&2; exit 2 ;;
	esac
}

# Prints the given variables as commands that export them.
show() {
	local variable
	for variable; do printf 'export %s=%q\n' "$variable" "${!variable}"; done
}
