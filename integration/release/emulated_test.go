//go:build release

package release

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// emulatedJob meets each path that depends on the architecture: the start of a
// process, each step of it that can fail, signals, and the count of resources.
const emulatedJob = `/bin/echo direct
cd sub && seq 3 > made
cat missing | sort
missing
dir=missing true
maxtime=0.2 sleep 300
seq 100000 | tee >(sleep 0.2; gzip > numbers.gz)
sleep 300 & echo leaves one
#SALVO barrier
cat sub/m*; gunzip < numbers.gz | wc -l
`

// TestOtherArchitectures runs a job with each build that this machine cannot run
// itself. The tasks' programs are the machine's own. A worker starts its binary
// again, so QEMU is registered with the kernel, for one user namespace only. That
// needs Linux 6.7.
func TestOtherArchitectures(t *testing.T) {
	for arch, emulator := range map[string]string{"amd64": "x86_64", "arm64": "aarch64", "ppc64le": "ppc64le"} {
		if arch == runtime.GOARCH {
			continue
		}
		t.Run(arch, func(t *testing.T) {
			home := t.TempDir()
			env := append(os.Environ(), "TO="+home, "GOARCH="+arch, "CGO_ENABLED=0", "EMULATOR="+emulator, "SALVO_LISTEN=127.0.0.1")
			(&user{home: "../..", env: env}).sh(t, `go build -buildvcs=false -o "$TO/salvo" ./cmd/salvo`)
			must(t, os.WriteFile(filepath.Join(home, "tasks"), []byte(emulatedJob), 0o644))
			(&user{home: home, env: env}).sees(t, `mkdir sub; unshare --map-root-user --mount bash -ec '
				mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
				cat "/usr/lib/binfmt.d/qemu-$EMULATOR.conf" > /proc/sys/fs/binfmt_misc/register
				./salvo version --json
				./salvo run tasks -j 2 --pin 2>&1 || echo "exit $?"
				./salvo output tasks --id 1,9
				./salvo tasks tasks --csv'`,
				`"platform":"linux/`+arch, "6 of 9 tasks succeeded", "exit 1\n", "direct\n1\n2\n3\n100000\n",
				"missing: command not found", "no such folder: missing", "ran past its maxtime", "--pipefail", "killed 1 leftover (sleep)")
		})
	}
}
