package process

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"salvo/worker/spawn"
)

// wantStarts compares lines with bash, and checks whether they started directly.
func (r rig) wantStarts(direct bool, lines ...string) {
	r.t.Helper()
	for _, line := range lines {
		if r.compare(line) != direct {
			r.t.Errorf("%s started directly: %v", line, !direct)
		}
	}
}

// folderOf returns a new folder of empty files. A name that ends in a slash is a folder.
func folderOf(t *testing.T, names ...string) string {
	dir := t.TempDir()
	for _, name := range names {
		// A name is left out if another stands in its way.
		if os.MkdirAll(filepath.Dir(dir+"/"+name), 0o755) == nil {
			_ = os.WriteFile(dir+"/"+name, nil, 0o644)
		}
	}
	return dir
}

func TestGlobsStartDirectly(t *testing.T) {
	data := folderOf(t, "a.csv", "B.csv", "a1.csv", "a10.csv", ".hidden.csv", "a b.txt", "-n", "*", "é.dat", "d/x.txt", "d/y.txt", "e/x.txt")
	r := newBashRig(t, "DATA="+data, "HOME="+data)
	r.wantStarts(true,
		"show *", "show x s* y ?n z", `show "$DATA"/*.csv`, "show ~/*/x.txt ~/.h*", `show ~/'a '* ~/\** ~/*.dat`, "show s[tu]*/ l*/in su*/*/in",
		"show none* 'a  b'?", "show missing/* in/*", "show [a-j]n [!a-j]ld [^s]??", "show dang* su*/../o*", "show --in=*.csv", "LC_ALL=C show *",
		"cat sub/i* > out", "cat su*/i* > input", "cat sub/* > out", "cd sub && show * > ../out", "show * | cat",
		"touch new1 new2 && show new*", "rm in; show i*", "mkdir d && cd d && touch a && show *", "false && show *")
}

func TestDoubtfulGlobsGoToBash(t *testing.T) {
	var many []string
	for i := range spawn.MaxPaths {
		many = append(many, fmt.Sprint(i))
	}
	r := newBashRig(t, "MANY="+folderOf(t, many...), "ODD="+folderOf(t, "é", "e", `back\slash`))
	r.wantStarts(true, "cd $MANY && /bin/echo ???*")
	r.wantStarts(false,
		"cd $MANY && /bin/echo *", "cd $MANY && /bin/echo ???* ???*", "/bin/echo $MANY/???*", "echo a >> old; /bin/echo $MANY/* >> old", "show $ODD/?", "show $ODD/b*",
		"show .*", "show [", "show [[:alpha:]]n", "show [A-z]*", `show ["i"]n`, "show sub//*", "show {i,o}*", "show $STAR",
		"show /proc/self/fd/*", "show self/fd/*", "show s*/status", "echo *", "cd su* && show", "./scr*", "show > ol*", "[ -f i* ]",
		// Bash must not find the file that the failed start has made.
		"./bare * > out", "./bare o* > out; true", "./bare su*/out > sub/out", "./bare link/* > sub/deep/out")
}

func TestTooLongAnArgumentListFailsAsUnderBash(t *testing.T) {
	r := newBashRig(t, "WIDE="+strings.Repeat("x", 100<<10))
	r.wantStarts(false, "show * "+strings.Repeat("$WIDE ", 70)+"> sub/out")
}

func TestEnvironmentsThatChangeGlobs(t *testing.T) {
	for _, entry := range []string{"GLOBIGNORE=in", "GLOBSORT=-name", "BASHOPTS=nullglob", "SHELLOPTS=noglob"} {
		if newBashRig(t, entry).compare("show * none*") || newBashRig(t).compare("show * none*", entry) {
			t.Errorf("a glob started directly with %s", entry)
		}
	}
	for _, file := range []string{"GLOBIGNORE=in", "shopt -s dotglob", "set -f"} {
		newModuleRig(t, file).wantStarts(false, "show *")
	}
}

func TestGeneratedGlobsBehaveAsUnderBash(t *testing.T) {
	compareGeneratedGlobs(t, "LC_ALL=C")
	compareGeneratedGlobs(t, "LC_ALL=C.UTF-8")
}

// compareGeneratedGlobs tries patterns on folders of generated names.
func compareGeneratedGlobs(t *testing.T, env ...string) {
	g := generator{rand.New(rand.NewPCG(*lineSeed, 2))}
	r, dir := newBashRig(t, env...), ""
	direct, sorted, count := 0, 0, *lineCount/5
	for i := 0; i < count && !t.Failed(); i++ {
		if i%4 == 0 {
			dir = g.folder(t)
		}
		line := "cd " + dir + ` && /usr/bin/printf '%s\n' ` + g.glob()
		if r.compare(line) {
			direct++
			sorted += min(strings.Count(r.run(line).stdout, "\n")-1, 1)
		}
	}
	if t.Logf("with %s, %d of %d lines started directly, %d with several matches", env, direct, count, sorted); direct < count/3 || sorted < count/10 {
		t.Error("that is too few to test direct starts")
	}
}

func (g generator) folder(t *testing.T) string {
	piece := func() string {
		return g.pick("a¦b¦B¦c¦h¦Z¦0¦1¦10¦2¦.¦_¦-¦ ¦.csv", "é¦$¦+¦~¦*¦[¦]¦?¦'¦\n¦\xff¦A¦=¦,")
	}
	name := func() string { return piece() + g.repeat(3, piece) }
	names := []string{"a/b", "b/b", "a-b/b"}
	for range 12 {
		names = append(names, g.pick("¦¦¦a/¦B/", ".d/¦a/a/")+name()+g.pick("¦¦¦/b", "/"))
	}
	dir := folderOf(t, names...)
	_ = os.Symlink(g.pick("a¦missing¦a/b", "c1"), dir+"/c1") // the name may be taken
	return dir
}

func (g generator) glob() string {
	piece := func() string {
		return g.pick(`*¦*¦*¦*¦?¦a¦b¦1¦.¦.csv¦[ab]¦[0-9]¦[a-c]¦[A-Z]¦[!a]¦[^0-1_-]¦"a"¦\ ¦''¦$EMPTY`,
			`**¦\*¦'?'¦"["¦[¦]¦[]a]¦[!]¦[a-]¦[.]¦[a-Z]¦[z-a]¦[a"-"c]¦[[:digit:]]¦[é]¦é¦\\¦$STAR¦"$STAR"¦[$WORD]¦{a,b}¦~¦//¦..`)
	}
	segment := func() string { return g.repeat(1, piece) + g.pick("*", "?¦[a-c]") + g.repeat(1, piece) }
	return g.pick("¦¦¦¦./¦a/¦*/", "c1/¦a/../¦.*/¦[a-b]/") + segment() + g.pick("¦¦¦¦¦/¦/b¦/*", "/.¦/..¦/*/b")
}
