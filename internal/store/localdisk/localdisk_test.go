package localdisk

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// notLocal stands for a network file system: it is on no disk of the node.
const notLocal = "/proc"

// localParent returns an empty folder in memory, since the tests' own TMPDIR may be on the network.
func localParent(t *testing.T) string {
	parent, err := os.MkdirTemp("/dev/shm", "salvo-test")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(parent)) })
	return parent
}

func TestAFolderIsMadeInTheFirstParentThatWillDo(t *testing.T) {
	parent := localParent(t)
	file := filepath.Join(parent, "file")
	must(t, os.WriteFile(file, nil, 0o666))
	unfit := []string{"", ".", notLocal, filepath.Join(parent, "missing"), file}
	if folder, err := Make(unfit, "job"); err == nil {
		t.Errorf("made %s", folder.Path)
	}
	folder, err := Make(append(unfit, parent, localParent(t)), "job")
	must(t, err)
	info, err := os.Stat(folder.Path)
	if must(t, err); filepath.Dir(folder.Path) != parent || info.Mode().Perm() != 0o700 {
		t.Errorf("made %s with mode %v", folder.Path, info.Mode())
	}
	if !IsOf(folder.Path, "job") || IsOf(folder.Path, "jo") {
		t.Error("the folder is not told from those of other jobs")
	}
	if folder.Remove(); IsOf(folder.Path, "job") {
		t.Error("the folder is left")
	}
}

func TestOnlyTheFoldersOfTheDeadAreSwept(t *testing.T) {
	parent := localParent(t)
	live, err := Make([]string{parent}, "live")
	must(t, err)
	defer live.Remove()
	dead, err := Make([]string{parent}, "dead")
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dead.Path, "file"), nil, 0o600))
	must(t, dead.lock.Close())
	users, link := filepath.Join(parent, "data"), filepath.Join(parent, prefix+"link-1")
	must(t, os.Mkdir(users, 0o700))
	must(t, os.Symlink(users, link))

	Sweep([]string{notLocal, parent})
	left, err := filepath.Glob(parent + "/*")
	if want := []string{link, live.Path, users}; !slices.Equal(left, want) || IsOf(link, "link") {
		t.Errorf("left %q (%v), want %q", left, err, want)
	}
}
