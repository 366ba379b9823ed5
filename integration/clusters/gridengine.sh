#!/bin/bash
# A Grid Engine cluster: a login host and nodes n1, n2, n3 with 4, 4 and 2
# slots. Its parallel environments are mpi (fills nodes in turn), make (round
# robin) and smp (one node). See testbed.sh for the commands.
#
# The packages are only unpacked: installing them brings a mail server and
# creates a system-wide cluster.
name=gridengine hosts=(login n1 n2 n3) net=10.214.0
# shellcheck source-path=SCRIPTDIR source=testbed.sh
. "$(dirname "$0")/testbed.sh"
lib=$pkg/usr/lib/gridengine
share=$pkg/usr/share/gridengine
export SGE_ROOT=$dir SGE_CELL=default SGE_QMASTER_PORT=6444 SGE_EXECD_PORT=6445

exports() { show SGE_{ROOT,CELL,QMASTER_PORT,EXECD_PORT}; }
ready() { [[ $(on login "$lib/qstat" -f | grep -c '^all\.q@.* lx-[a-z0-9]* *$') == 3 ]]; }
qconf() { on login "$lib/qconf" "$@"; }

# Copies a "key value" file from stdin, replacing the settings given as arguments.
override() {
	local setting script=
	for setting; do script+="s|^${setting%% *}[[:space:]].*|$setting|;"; done
	sed "$script"
}

unpack() {
	(cd "$pkg" && apt-get download -qq -o APT::Sandbox::User=root gridengine-{common,client,exec,master})
	for deb in "$pkg"/*.deb; do dpkg-deb -x "$deb" "$pkg"; done
}

configure() {
	local arch common=$dir/default/common
	arch=$("$share/util/arch")
	mkdir -p "$common" "$dir"/{lib,utilbin,spooldb,qmaster/job_scripts,execd,tmp/n{1,2,3}}
	for folder in bin lib utilbin; do ln -s "$lib" "$dir/$folder/$arch"; done
	ln -s "$share/util" "$dir/util"
	echo login >"$common/act_qmaster"
	override "admin_user none" "spooling_params $dir/spooldb" "binary_path $dir/bin" \
		"qmaster_spool_dir $dir/qmaster" <"$share/default-bootstrap" >"$common/bootstrap"
	override "execd_spool_dir $dir/execd" "mailer /bin/true" "administrator_mail none" "min_uid 0" \
		"min_gid 0" "login_shells none" "load_report_time 00:00:05" <"$share/default-configuration" >"$dir/global"
}

start() {
	need libdb5.3 libhwloc15 libjemalloc2 libmunge2 libtirpc3 openmpi-bin mpich
	need_unpacked
	boot_hosts
	configure
	wrap "$lib" qsub qrsh qstat qdel qmod qconf qhost
	# The master looks for its spooling library only in /usr/lib/gridengine.
	on login mount -t overlay overlay -o "ro,lowerdir=$pkg/usr/lib:/usr/lib" /usr/lib
	# Jobs inherit the daemons' environment, so those get a bare one.
	local bare=(env -i PATH=/usr/bin:/bin) spool
	for variable in SGE_{ROOT,CELL,QMASTER_PORT,EXECD_PORT}; do bare+=("$variable=${!variable}"); done
	spool=(on login "${bare[@]}" LD_LIBRARY_PATH="$lib")
	"${spool[@]}" "$lib/spoolinit" berkeleydb libspoolb "$dir/spooldb" init
	"${spool[@]}" "$lib/spooldefaults.bin" configuration "$dir/global"
	"${spool[@]}" "$lib/spooldefaults.bin" complexes "$share/util/resources/centry"
	"${spool[@]}" "$lib/spooldefaults.bin" usersets "$share/util/resources/usersets"
	"${spool[@]}" "$lib/spooldefaults.bin" managers root
	"${spool[@]}" "$lib/sge_qmaster"
	retry qconf -sh
	for host in "${hosts[@]}"; do qconf -as "$host"; done
	for host in "${hosts[@]:1}"; do
		qconf -ah "$host"
		on "$host" "${bare[@]}" "$lib/sge_execd"
	done
	for pe in mpi make smp; do qconf -Ap "$share/util/resources/pe/$pe"; done
	qconf -ssconf | override "schedule_interval 0:0:1" "job_load_adjustments NONE" >"$dir/scheduler"
	qconf -Msconf "$dir/scheduler"
	qconf -sq | override "qname all.q" "hostlist n1 n2 n3" "slots 4,[n3=2]" "pe_list mpi make smp" \
		"load_thresholds NONE" "shell /bin/sh" "shell_start_mode unix_behavior" "notify 00:00:05" \
		"tmpdir $dir/tmp/n1,[n2=$dir/tmp/n2],[n3=$dir/tmp/n3]" >"$dir/queue"
	qconf -Aq "$dir/queue"
}

main "$@"
