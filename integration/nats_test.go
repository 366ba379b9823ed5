package integration

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"salvo/integration/harness"
)

// natsJob is a folder with a task file. Each task prints the job's name and its
// own number, and notes its run in the file "ran".
type natsJob struct {
	t         *testing.T
	dir, name string
	tasks     int
}

// newNATSJob makes a job whose last task waits for the file "gate".
func newNATSJob(t *testing.T, tasks int) *natsJob {
	j := &natsJob{t: t, dir: t.TempDir(), name: rand.Text(), tasks: tasks}
	t.Cleanup(j.crash)
	var text strings.Builder
	for id := 1; id <= tasks; id++ {
		if id == tasks {
			text.WriteString("until test -e gate; do sleep 0.05; done; ")
		}
		fmt.Fprintf(&text, "echo %d >> ran; echo %s %[1]d; test -e gate || sleep 0.2\n", id, j.name)
	}
	natsCheck(t, os.WriteFile(filepath.Join(j.dir, "tasks"), []byte(text.String()), 0o666))
	return j
}

func (j *natsJob) crash() { harness.KillMarked("NATS_JOB=" + j.name) }

func (j *natsJob) open() { natsCheck(j.t, os.WriteFile(filepath.Join(j.dir, "gate"), nil, 0o666)) }

// start runs salvo, and returns a function that expects an exit code and gives
// all that it printed.
func (j *natsJob) start(args ...string) func(code int) string {
	ctx, cancel := context.WithTimeout(j.t.Context(), 3*harness.Patience)
	j.t.Cleanup(cancel)
	var printed strings.Builder
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = j.dir, &printed, &printed, time.Second
	cmd.Env = []string{"NATS_JOB=" + j.name, "PATH=" + os.Getenv("PATH"), "SALVO_LISTEN=127.0.0.1"}
	natsCheck(j.t, cmd.Start())
	return func(code int) string {
		j.t.Helper()
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() != code {
			j.t.Fatalf("salvo %s: %v, want exit %d:\n%s", args[0], err, code, &printed)
		}
		return printed.String()
	}
}

func (j *natsJob) succeeded() (ids []string) {
	rows, _ := harness.Rows(filepath.Join(j.dir, "tasks.salvo")) // there is no log at first
	for _, row := range rows {
		if row["status"] == "success" {
			ids = append(ids, row["id"])
		}
	}
	return ids
}

func (j *natsJob) awaitMore(count int) {
	j.t.Helper()
	if want := len(j.succeeded()) + count; !harness.Await(func() bool { return len(j.succeeded()) >= want }) {
		j.t.Fatalf("%d tasks have succeeded, want %d:\n%s", len(j.succeeded()), want, j.read("tasks.salvo/job.log"))
	}
}

func (j *natsJob) read(name string) string {
	text, err := os.ReadFile(filepath.Join(j.dir, name))
	natsCheck(j.t, err)
	return string(text)
}

// verify expects one success and the right output of each task, and one run of those in once.
func (j *natsJob) verify(once []string) {
	j.t.Helper()
	var want strings.Builder
	for id := 1; id <= j.tasks; id++ {
		fmt.Fprintln(&want, j.name, id)
	}
	if got := j.start("output", "tasks")(0); got != want.String() || len(j.succeeded()) != j.tasks {
		j.t.Errorf("%d success rows for %d tasks, with the output:\n%s", len(j.succeeded()), j.tasks, got)
	}
	runs := map[string]int{}
	for id := range strings.FieldsSeq(j.read("ran")) {
		runs[id]++
	}
	for _, id := range once {
		if runs[id] != 1 {
			j.t.Errorf("task %s ran %d times", id, runs[id])
		}
	}
	if !harness.Await(func() bool { return len(harness.Marked("NATS_JOB="+j.name)) == 0 }) {
		j.t.Error("a process of the job is left")
	}
}

func (s *natsSite) expectStreams(count int) {
	s.t.Helper()
	if streams := s.streams(); len(streams) != count {
		for _, stream := range streams {
			s.t.Log(stream.Config.Name)
		}
		s.t.Fatalf("the servers have %d streams, want %d", len(streams), count)
	}
}

func TestNATSLeaderKilled(t *testing.T) {
	for _, kind := range []string{"TASKS", "RESULTS"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			site, job := startNATS(t, 3, ""), newNATSJob(t, 400)
			ends := job.start("run", "tasks", "-j", "4", "--nats", site.url())
			job.awaitMore(8)
			for _, stream := range site.streams() {
				if stream.Config.Replicas != 3 {
					t.Errorf("%s has %d replicas", stream.Config.Name, stream.Config.Replicas)
				}
				if strings.HasSuffix(stream.Config.Name, kind) {
					site.kill(stream.Cluster.Leader)
				}
			}
			if len(site.servers) != 2 {
				t.Fatal("no leader was found to kill")
			}
			before := job.succeeded()
			job.open()
			t.Log(ends(0))
			job.verify(before)
			site.expectStreams(0)
		})
	}
}

func TestNATSJobsSideBySide(t *testing.T) {
	t.Parallel()
	site, steady, crashed := startNATS(t, 3, ""), newNATSJob(t, 60), newNATSJob(t, 60)
	run := []string{"run", "tasks", "-j", "2", "--job-id", "same", "--nats", site.url()}
	steadyEnds, crashedEnds := steady.start(run...), crashed.start(run...)
	steady.awaitMore(2)
	crashed.awaitMore(2)
	site.expectStreams(4)

	crashed.crash()
	crashedEnds(-1)
	before := crashed.succeeded()
	crashed.open()
	crashed.start("resume", "tasks")(0)
	crashed.verify(before)
	site.expectStreams(2)

	// A clean stop leaves nothing either.
	steady.start("cancel", "tasks")(0)
	steadyEnds(3)
	site.expectStreams(0)
	before = steady.succeeded()
	steady.open()
	steady.start(run...)(0)
	steady.verify(before)
	site.expectStreams(0)
}

// The workers keep their connection when only the coordinator dies, and must
// still be gone before the next start runs their tasks.
func TestNATSCoordinatorKilled(t *testing.T) {
	t.Parallel()
	site, job := startNATS(t, 1, ""), newNATSJob(t, 1)
	const alone = `flock --nonblock lock sh -c 'test -e started || { touch started; sleep 600; }'`
	natsCheck(t, os.WriteFile(filepath.Join(job.dir, "tasks"), []byte(alone), 0o666))
	ends := job.start("run", "tasks", "--nats", site.url())
	if !harness.Await(func() bool { _, err := os.Stat(filepath.Join(job.dir, "started")); return err == nil }) {
		t.Fatal("the task has not started")
	}
	for _, p := range harness.Marked("NATS_JOB=" + job.name) {
		if p.Parent == os.Getpid() {
			natsCheck(t, syscall.Kill(p.PID, syscall.SIGKILL))
		}
	}
	ends(-1)
	job.start("resume", "tasks")(0)
	site.expectStreams(0)
}

// Starting over must not strand the streams of the job that is moved aside.
func TestNATSFreshAfterCrash(t *testing.T) {
	t.Parallel()
	site, job := startNATS(t, 1, ""), newNATSJob(t, 4)
	ends := job.start("run", "tasks", "--nats", site.url())
	job.awaitMore(1)
	job.crash()
	ends(-1)
	job.open()
	job.start("run", "tasks", "--fresh", "--nats", site.url())(0)
	site.expectStreams(0)
}

func natsKey(t *testing.T, create func() (nkeys.KeyPair, error)) (pair nkeys.KeyPair, public string, seed []byte) {
	pair, err := create()
	natsCheck(t, err)
	public, err = pair.PublicKey()
	natsCheck(t, err)
	seed, err = pair.Seed()
	natsCheck(t, err)
	return pair, public, seed
}

// natsOperator returns the configuration of a server that trusts signed users,
// and the credentials file of one.
func natsOperator(t *testing.T) (config, credentials string) {
	sign := func(claims jwt.Claims, by nkeys.KeyPair) string {
		token, err := claims.Encode(by)
		natsCheck(t, err)
		return token
	}
	operator, operatorID, _ := natsKey(t, nkeys.CreateOperator)
	_, systemID, _ := natsKey(t, nkeys.CreateAccount)
	account, accountID, _ := natsKey(t, nkeys.CreateAccount)
	_, userID, seed := natsKey(t, nkeys.CreateUser)
	claims := jwt.NewAccountClaims(accountID)
	claims.Limits.JetStreamLimits = jwt.JetStreamLimits{DiskStorage: jwt.NoLimit, Streams: jwt.NoLimit, Consumer: jwt.NoLimit}
	file, err := jwt.FormatUserConfig(sign(jwt.NewUserClaims(userID), account), seed)
	natsCheck(t, err)
	return fmt.Sprintf("operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload { %[2]s: %q, %s: %q }",
		sign(jwt.NewOperatorClaims(operatorID), operator), systemID, sign(jwt.NewAccountClaims(systemID), operator), accountID, sign(claims, operator)), natsFile(t, file)
}

func TestNATSLogins(t *testing.T) {
	t.Parallel()
	const secret = "s3cr3tw0rd"
	_, user, seed := natsKey(t, nkeys.CreateUser)
	seedFile := natsFile(t, seed)
	withSeed, err := nats.NkeyOptionFromSeed(seedFile)
	natsCheck(t, err)
	operator, credentials := natsOperator(t)
	serverCertificate, serverKey := natsCertificate(t)
	certificate, key := natsCertificate(t)
	// These are the subjects that docs/site-nats.md lists.
	const permissions = `permissions { publish: ["salvo.>", "$JS.API.>", "$JS.ACK.>", "_INBOX.>"], subscribe: ["salvo.>", "_INBOX.>"] }`

	for _, login := range []struct {
		name, config string
		options      []nats.Option // of the test's own client
		userinfo     string
		flags        []string
		refusal      string // without userinfo and flags
	}{
		{name: "password", config: "authorization { users: [{ user: me, password: " + secret + ", " + permissions + " }] }",
			options: []nats.Option{nats.UserInfo("me", secret)}, userinfo: "me:" + secret + "@", refusal: "authorization"},
		{name: "token", config: "authorization { token: " + secret + " }",
			options: []nats.Option{nats.Token(secret)}, userinfo: secret + "@", refusal: "authorization"},
		{name: "nkey", config: "authorization { users: [{ nkey: " + user + " }] }",
			options: []nats.Option{withSeed}, flags: []string{"--nats-nkey", seedFile}, refusal: "authorization"},
		{name: "credentials", config: operator,
			options: []nats.Option{nats.UserCredentials(credentials)}, flags: []string{"--nats-creds", credentials}, refusal: "authorization"},
		{name: "certificates", config: fmt.Sprintf("tls { cert_file: %q, key_file: %q, ca_file: %q, verify: true, timeout: 30 }", serverCertificate, serverKey, certificate),
			options: []nats.Option{nats.RootCAs(serverCertificate), nats.ClientCert(certificate, key)},
			flags:   []string{"--nats-tlsca", serverCertificate, "--nats-tlscert", certificate, "--nats-tlskey", key}, refusal: "certificate"},
	} {
		t.Run(login.name, func(t *testing.T) {
			site, job := startNATS(t, 1, login.config, login.options...), newNATSJob(t, 3)
			if said := job.start("run", "tasks", "--nats", site.url())(2); !strings.Contains(strings.ToLower(said), login.refusal) {
				t.Errorf("with no login it said: %s", said)
			}
			url := strings.Replace(site.url(), "//", "//"+login.userinfo, 1)
			run := slices.Concat([]string{"run", "tasks", "-j", "3", "--nats", url}, login.flags)
			ends := job.start(run...)
			job.awaitMore(2)
			said := job.start("cancel", "tasks")(0) + ends(3)
			job.open()
			files, err := os.ReadDir(filepath.Join(job.dir, "tasks.salvo"))
			natsCheck(t, err)
			for _, file := range files {
				if strings.Contains(job.read("tasks.salvo/"+file.Name()), secret) {
					t.Errorf("the secret is in %s", file.Name())
				}
			}
			if said += job.start(run...)(0); strings.Contains(said, secret) {
				t.Errorf("the secret is in the messages:\n%s", said)
			}
			job.verify([]string{"1", "2"})
			site.expectStreams(0)
		})
	}
}

func TestNATSWithABoundOnPullRequests(t *testing.T) {
	t.Parallel()
	site, job := startNATS(t, 1, "jetstream { limits { max_request_batch: 2 } }"), newNATSJob(t, 40)
	job.open()
	job.start("run", "tasks", "-j", "8", "--nats", site.url())(0)
	job.verify(nil)
}

func TestNATSRefusals(t *testing.T) {
	t.Parallel()
	site, job := startNATS(t, 1, ""), newNATSJob(t, 1)
	for want, flags := range map[string][]string{
		"no servers available": {"--nats", "nats://" + natsAddress(t)},
		"replicas":             {"--nats", site.url(), "--nats-replicas", "3"},
		"missing.creds":        {"--nats", site.url(), "--nats-creds", "missing.creds"},
	} {
		if said := job.start(append([]string{"run", "tasks"}, flags...)...)(2); !strings.Contains(said, want) {
			t.Errorf("with %v it said: %s", flags, said)
		}
	}
	site.expectStreams(0)
}
