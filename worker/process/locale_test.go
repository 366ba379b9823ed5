//go:build peers

package process

import (
	"flag"
	"os/exec"
	"strings"
	"testing"
)

var locale = flag.String("locale", "en_US.UTF-8", "the locale in which to compare globs with bash")

// compileLocale returns the variables that select a locale, which it makes from
// the C library's sources.
func compileLocale(t *testing.T, name string) []string {
	dir := t.TempDir()
	source, charset, _ := strings.Cut(name, ".")
	if said, err := exec.Command("localedef", "-i", source, "-f", charset, dir+"/"+name).CombinedOutput(); err != nil {
		t.Fatalf("install locales: %v: %s", err, said)
	}
	return []string{"LOCPATH=" + dir, "LC_ALL=", "LANG=" + name}
}

func TestGlobsSortAsInTheLocale(t *testing.T) {
	env := compileLocale(t, *locale)
	data := folderOf(t, "part1.csv", "part10.csv", "part2.csv", "Zebra.csv", "_b.csv", "a.csv", "x_1", "x1", "yé", "ye")
	r := newBashRig(t, append(env, "DATA="+data)...)
	const line = "cd $DATA && /bin/echo *.csv"
	r.run(line).wantSuccess(t, "a.csv _b.csv part10.csv part1.csv part2.csv Zebra.csv\n")
	r.wantStarts(true, line, "LC_ALL=C /bin/echo $DATA/*.csv", "LC_ALL=C /bin/true; /bin/echo $DATA/*.csv")
	r.wantStarts(false, "show $DATA/x*", "show $DATA/y*")
	if !r.compare(line, "LC_ALL=C") || r.compare(line, "LC_COLLATE=C") {
		t.Error("a task's own locale is certain only if it is C throughout")
	}
	compareGeneratedGlobs(t, env...)
}

func TestGlobsGoToBashWhereTwoLettersSortAsOne(t *testing.T) {
	r := newBashRig(t, append(compileLocale(t, "cs_CZ.ISO-8859-2"), "DATA="+folderOf(t, "ch", "d"))...)
	r.wantStarts(false, "show $DATA/*")
	r.wantStarts(true, "show")
}
