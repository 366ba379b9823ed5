package taskfile

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"salvo/schema"
)

func TestInDirChangesOnlyTheFolder(t *testing.T) {
	defaults := schema.Task{Resources: schema.Resources{Cores: 4}, MaxTime: time.Hour}
	const dir = "~it's $here"
	for text, wantDir := range map[string]string{
		"rm data":                            dir,
		"cores=1 maxtime=none env='A=1 2' x": dir,
		"name=a dir=in/../out cmd=n=1 x":     dir + "/out",
		"dir=.. x":                           ".",
		"dir=/scratch x":                     "/scratch",
		"dir=a; cd $dir":                     dir,
		"N=1; echo $dir":                     dir,
		"cmd=ls; $cmd":                       dir,
	} {
		want, wantErr := Parse(text, defaults)
		want.Dir = wantDir
		got, err := Parse(InDir(text, dir), defaults)
		if diff := cmp.Diff(want, got); err != nil || wantErr != nil || diff != "" {
			t.Errorf("%q became %q (%v, %v)\n%s", text, InDir(text, dir), wantErr, err, diff)
		}
	}
	if invalid := "cores=0 x"; InDir(invalid, dir) != invalid {
		t.Errorf("an invalid line became %q", InDir(invalid, dir))
	}
}
