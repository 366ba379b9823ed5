#!/bin/bash
# An HTCondor pool: one host, "pool", with a partitionable slot of 4 CPUs, for
# the vanilla and parallel universes. See testbed.sh for the commands.
#
# HTCondor runs no jobs for root, so the pool, its clients and its jobs all run
# as "nobody", who must be able to reach TMPDIR and write where jobs are submitted.
#
# Debian 12 has no HTCondor, so Debian 13's package and its libraries are
# unpacked and laid over /usr on that host alone.
name=htcondor hosts=(pool) net=10.215.0
# shellcheck source-path=SCRIPTDIR source=testbed.sh
. "$(dirname "$0")/testbed.sh"
as_user=(setpriv --reuid=nobody --regid=nogroup --clear-groups)
export CONDOR_CONFIG=$dir/condor_config

exports() { show CONDOR_CONFIG; }
ready() { [[ $(on pool /usr/bin/condor_status -af Name) && $(on pool /usr/bin/condor_status -schedd -af Name) ]]; }

unpack() {
	local mirror apt=$pkg/apt
	# shellcheck disable=SC2016 # apt's own placeholder
	mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
	mkdir -p "$apt"/{lists,archives}/partial
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >"$apt/sources.list"
	local opts=(-qq -o Dir::Etc::SourceList="$apt/sources.list" -o Dir::Etc::SourceParts=/dev/null
		-o Dir::State::Lists="$apt/lists" -o Dir::State::status=/dev/null -o Dir::Cache="$apt")
	apt-get "${opts[@]}" update
	apt-get "${opts[@]}" install --download-only --no-install-recommends -y condor
	for deb in "$apt"/archives/{condor_,lib,zlib,openssl-provider}*.deb; do dpkg-deb -x "$deb" "$pkg"; done
	rm -rf "$apt"
}

configure() {
	mkdir -p "$dir"/local/{log,spool,execute,lock,run}
	chown -R nobody:nogroup "$dir/local"
	cat >"$CONDOR_CONFIG" <<-END
		RELEASE_DIR = /usr
		LIBEXEC = /usr/libexec/condor
		LOCAL_DIR = $dir/local
		LOCK = $dir/local/lock
		RUN = $dir/local/run
		use ROLE : Personal
		use FEATURE : PartitionableSlot
		COLLECTOR_HOST = $net.10:9618
		NETWORK_INTERFACE = $net.10
		BIND_ALL_INTERFACES = false
		ENABLE_IPV6 = false
		SEC_DEFAULT_AUTHENTICATION = REQUIRED
		SEC_DEFAULT_AUTHENTICATION_METHODS = FS
		ALLOW_READ = nobody@*
		ALLOW_WRITE = nobody@*
		ALLOW_DAEMON = nobody@* condor@*
		ALLOW_NEGOTIATOR = nobody@* condor@*
		ALLOW_ADMINISTRATOR = nobody@*
		MAIL = /bin/true
		SENDMAIL = /bin/true
		CONDOR_DEVELOPERS = NONE
		CONDOR_DEVELOPERS_COLLECTOR = NONE
		ENABLE_URL_TRANSFERS = false
		ENABLE_KERNEL_TUNING = false
		BASE_CGROUP =
		NUM_CPUS = 4
		MEMORY = 4000
		NEGOTIATOR_INTERVAL = 2
		NEGOTIATOR_CYCLE_DELAY = 1
		SCHEDD_MIN_INTERVAL = 1
		SCHEDD_INTERVAL = 5
		UPDATE_INTERVAL = 5
		PERIODIC_EXPR_INTERVAL = 2
		MachineMaxVacateTime = 5
		UNUSED_CLAIM_TIMEOUT = 5
		DedicatedScheduler = "DedicatedScheduler@nobody@pool"
		STARTD_ATTRS = DedicatedScheduler
	END
}

start() {
	need_unpacked
	boot_hosts
	configure
	wrap /usr/bin condor_{submit,q,rm,hold,release,status,history,vacate_job}
	root_on pool mount -t overlay overlay -o "ro,lowerdir=$pkg/usr:/usr" /usr
	on pool env -i PATH=/usr/bin:/bin CONDOR_CONFIG="$CONDOR_CONFIG" /usr/sbin/condor_master
}

main "$@"
