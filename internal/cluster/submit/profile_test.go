package submit

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"salvo/internal/cluster/scheduler"
)

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestBadProfiles(t *testing.T) {
	for text, want := range map[string]string{
		"schedular = 'slurm'":                           `site.toml:1: unknown key "schedular"`,
		"[[queue]]\nname = 'a'\nmax_core = 4":           `site.toml:3: unknown key "queue.max_core"`,
		"\n[default]\nnodes = 1":                        `site.toml:2: unknown key "default"`,
		"[defaults]\n\ntime = 'soon'":                   `site.toml:3: `,
		"[defaults]\nmemory_per_node = 4":               `site.toml:2: `,
		"[defaults]\ntime = 30":                         `site.toml:2: "30" is ambiguous`,
		"[[queue]]\nname = 'a'\nmax_time = '30'":        `site.toml:3: "30" is ambiguous`,
		"[defaults]\nnodes = -1":                        `site.toml:2: `,
		"[defaults]\nnodes = 'two'":                     `site.toml:2: `,
		"\nscheduler = slurm":                           `site.toml:2: `,
		"scheduler = 'moab'":                            `unknown scheduler "moab"`,
		"[[queue]]\nmax_cores = 1":                      "queue 1 has no name",
		"[[queue]]\nname='a'\n[[queue]]\nname='a'":      `two queues are called "a"`,
		"[[queue]]\nname='a'\nroutes=['b']":             `routes to "b", which is not defined`,
		"[[queue]]\nname='a'\nroutes=['a']":             "routes again",
		"[[queue]]\nname='a'\nmin_nodes=3\nmax_nodes=2": "minimum above its maximum",
		"[defaults]\nqueue='b'\n[[queue]]\nname='a'":    `default queue "b"`,
		strings.Repeat("#", maxProfileSize+1):           "is over 1M",
	} {
		if _, err := LoadProfile(write(t, t.TempDir()+"/site.toml", text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50q: got %v, want %s", text, err, want)
		}
	}
}

func TestProfileSavedOnWindows(t *testing.T) {
	p, err := LoadProfile(write(t, t.TempDir()+"/site.toml", "\ufeffscheduler = \"SGE\"\r\n[defaults]\r\ntime = '90s'\r\n"))
	if err != nil || p.Scheduler != scheduler.GridEngine || p.Defaults.Time.Duration != 90*time.Second {
		t.Errorf("got %+v, %v", p, err)
	}
}

func TestFindPrefersTheMoreParticularProfile(t *testing.T) {
	root := t.TempDir()
	env := scheduler.Environ{"HOME=" + root + "/home"}
	check := func(flag, want string) {
		t.Helper()
		if p, err := FindProfile(flag, env, root+"/prefix/bin/salvo"); err != nil || p.Path != want {
			t.Errorf("got %+v, %v; want %s", p, err, want)
		}
	}
	check("", write(t, root+"/prefix/etc/salvo/site.toml", ""))
	check("", write(t, root+"/home/.config/salvo/site.toml", ""))
	env = append(env, "SALVO_SITE="+root+"/named.toml")
	if _, err := FindProfile("", env, ""); err == nil {
		t.Error("a named profile that is missing gave no error")
	}
	check("", write(t, root+"/named.toml", ""))
	check(write(t, root+"/flag.toml", ""), root+"/flag.toml")
	check("none", "")
}
