#!/bin/bash
# Hosts with no scheduler: a login host, and n1, n2, n3 running a real sshd that
# lets root in with a key made here. See testbed.sh for the commands.
name=ssh hosts=(login n1 n2 n3) net=10.216.0
# shellcheck source-path=SCRIPTDIR source=testbed.sh
. "$(dirname "$0")/testbed.sh"

exports() { :; }

ready() {
	for host in "${hosts[@]:1}"; do on login "$dir/bin/ssh" -n -o BatchMode=yes "$host" true || return; done
}

configure() {
	mkdir -p "$dir"/{client,home,tmp/n{1,2,3}}
	for key in host user; do ssh-keygen -q -t ed25519 -N '' -f "$dir/$key.key"; done
	echo "n1,n2,n3 $(<"$dir/host.key.pub")" >"$dir/known_hosts"
	cat >"$dir/sshd_config" <<-END
		HostKey $dir/host.key
		AuthorizedKeysFile $dir/user.key.pub
		AuthenticationMethods publickey
		StrictModes no
		UsePAM yes
		PidFile none
	END
	cat >"$dir/ssh_config" <<-END
		IdentityFile $dir/user.key
		IdentitiesOnly yes
		UserKnownHostsFile $dir/known_hosts
		KexAlgorithms curve25519-sha256
	END
	printf '#!/bin/sh\nexec /usr/bin/ssh -F "%s" "$@"\n' "$dir/ssh_config" >"$dir/client/ssh"
	chmod +x "$dir/client/ssh"
}

start() {
	need openssh-server openssh-client
	boot_hosts
	configure
	wrap "$dir/client" ssh
	for host in "${hosts[@]:1}"; do
		# sshd needs /run/sshd. HOME keeps the machine's own start-up files out of the logins.
		on "$host" sh -c 'mount -t tmpfs tmpfs /run && mkdir /run/sshd'
		on "$host" /usr/sbin/sshd -f "$dir/sshd_config" -E "$dir/sshd-$host.log" -o "SetEnv=HOME=$dir/home TMPDIR=$dir/tmp/$host"
	done
}

main "$@"
