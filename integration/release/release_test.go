//go:build release

package release

import (
	"debug/buildinfo"
	"debug/elf"
	"os"
	"path/filepath"
	"testing"
)

// exampleOutput is in what scripts/example.txt prints. The counts add up to the
// 78,498 primes below a million.
var exampleOutput = []string{"Hello from task 1", ": 22044\n", ": 19494\n", ": 18700\n", ": 18260\n", "Hello, cluster", "Done."}

func TestRelease(t *testing.T) {
	u := newUser(t)
	u.sh(t, `git clone -q "file://$HOME/origin.git" clone`)
	t.Run("clone", u.runsTheClone)
	t.Run("install", u.installs)
	t.Run("archive", u.unpacks)
}

func (u *user) runsTheClone(t *testing.T) {
	u.sees(t, `cd clone; go run ./cmd/salvo run scripts/example.txt 2>&1`, "7 tasks succeeded")
	u.sees(t, `cd clone; go run ./cmd/salvo output scripts/example.txt`, exampleOutput...)
	u.seesNothing(t, `git -C clone status --porcelain --ignored | sed '\|^!! scripts/example.txt.salvo/$|d'`)
}

func (u *user) installs(t *testing.T) {
	const prefix = `prefix="$HOME/site's apps"; `
	u.sh(t, prefix+`umask 077; make -C clone install PREFIX="$prefix"`)
	u.seesNothing(t, prefix+`find "$prefix" ! -perm -o=r -o -name '*.salvo'`)
	u.sees(t, prefix+`"$prefix/bin/salvo" run "$prefix/share/salvo/scripts/example.txt" --job-dir installed -k`, exampleOutput...)
	u.sees(t, prefix+`"$prefix/share/salvo/scripts/launch_nitro.sh" --help`, "salvo nitro")
	u.seesNothing(t, prefix+`mandoc -T lint -W error "$prefix"/share/man/man1/salvo{,-*}.1`)
	u.seesNothing(t, prefix+`make -s -C clone uninstall PREFIX="$prefix"; find "$prefix" -type f`)
	u.sees(t, `make -s -C clone install DESTDIR="$HOME/stage" PREFIX=/usr; stage/usr/bin/salvo version`, "salvo "+tag+" (")

	// Under the default prefix, bash and fish find their completions unaided.
	const path = `PATH=~/.local/bin:$PATH; `
	u.sh(t, `make -C clone install`)
	u.sees(t, path+`salvo version --json`, `"version":"`+tag+`"`, `"modified":false`, u.sh(t, `git -C clone rev-parse HEAD`)[:40])
	u.sees(t, path+`fish -c 'complete -C "salvo run --fre"'`, "--fresh")
	u.sees(t, path+`set +e; source /usr/share/bash-completion/bash_completion; _completion_loader salvo
		COMP_LINE='salvo unp' COMP_POINT=9 COMP_WORDS=(salvo unp) COMP_CWORD=1; __start_salvo; echo "${COMPREPLY[@]}"`, "unpause")
	u.sees(t, `zsh -fc 'fpath+=~/.local/share/zsh/site-functions; autoload compinit; compinit -Du; autoload +X _salvo && echo $_comps[salvo]'`, "_salvo")
}

func (u *user) unpacks(t *testing.T) {
	u.sh(t, `make -C clone dist ARCHS="$ARCH"; mv clone/dist downloads; make -C clone clean`)
	u.seesNothing(t, `git -C clone status --porcelain --ignored`)
	u.sh(t, `rm -rf clone .local; cd downloads; sha256sum --check SHA256SUMS; tar xzf *.tar.gz; mv "salvo-$TAG-linux-$ARCH" ../unpacked`)

	const inside = `cd unpacked; PATH=/usr/bin:/bin; `
	u.sees(t, inside+`bin/salvo run scripts/example.txt 2>&1`, "7 tasks succeeded")
	u.sees(t, inside+`bin/salvo output scripts/example.txt`, exampleOutput...)
	u.sees(t, inside+`scripts/launch_nitro.sh --help`, "salvo nitro")
	u.sh(t, inside+`ls LICENSE licenses/go/LICENSE docs/install.md scripts/jobs/slurm.sh scripts/sites/htcondor.toml share/man/man1/salvo.1 \
		share/{bash-completion/completions/salvo,zsh/site-functions/_salvo,fish/vendor_completions.d/salvo.fish}`)

	program := filepath.Join(u.home, "unpacked", "bin", "salvo")
	binary, err := elf.Open(program)
	must(t, err)
	defer binary.Close()
	for _, segment := range binary.Progs {
		if segment.Type == elf.PT_INTERP || segment.Type == elf.PT_DYNAMIC {
			t.Errorf("the program is not static: it has %v", segment.Type)
		}
	}
	build, err := buildinfo.ReadFile(program)
	must(t, err)
	if len(build.Deps) == 0 {
		t.Error("the program names no modules")
	}
	for _, module := range build.Deps {
		if _, err := os.Stat(filepath.Join(u.home, "unpacked", "licenses", module.Path)); err != nil {
			t.Errorf("a licence is missing: %v", err)
		}
	}
}
