#!/bin/bash
# Stands in for Nitro's script of the same name, so that its job scripts run on
# Salvo as they are. See docs/nitro.md.
#
#   launch_nitro.sh [TASK_FILE] [FLAG...]
#
# It may be run or sourced, and finds salvo in its own installation, else on PATH.

launch_nitro() {
	local here salvo
	here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
	salvo=$(PATH=$here:$here/..:$here/../bin:$here/../../../bin:$PATH type -P salvo) || {
		echo "launch_nitro.sh: salvo is neither in this installation nor on PATH" >&2
		return 2
	}
	export NITRO_TASK_FILE NITROJOBID NITRO_OPTIONS NITRO_COORD_OPTIONS NITRO_WORKER_OPTIONS
	# With exec, a signal that the scheduler sends only to the top process reaches salvo.
	[[ ${BASH_SOURCE[0]} != "$0" ]] || exec "$salvo" nitro "$@"
	"$salvo" nitro "$@"
}

launch_nitro "$@"
