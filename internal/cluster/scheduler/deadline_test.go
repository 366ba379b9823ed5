package scheduler

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestDeadline(t *testing.T) {
	began := time.Now()
	answers := func(command, text string) map[string]string { return map[string]string{command: prints(text)} }
	slurmSays := func(text string) job { return job{env: slurmEnv(), commands: answers("squeue", text)} }
	lsfSays := func(text string) job {
		return job{env: []string{"LSB_JOBID=3", "LSB_MCPU_HOSTS=a 1"}, commands: answers("bjobs", text)}
	}
	nodeFile, spool := map[string]string{"nodes": "a\n"}, map[string]string{"config": ""}
	condor := func(ad string) job {
		return job{env: htCondorEnv, files: map[string]string{"machine.ad": "Cpus = 1\n", "job.ad": ad}}
	}
	hourAgo := began.Add(-time.Hour)
	for name, test := range map[string]struct {
		job
		left    time.Duration // 0 for no deadline
		warning string
	}{
		"no scheduler":        {},
		"Slurm minutes":       {job: slurmSays("7 10:00\n"), left: 10 * time.Minute},
		"Slurm hours":         {job: slurmSays("7 1:30:00\n"), left: 90 * time.Minute},
		"Slurm array, days":   {job: slurmSays("9 5:00\n7 1-02:00:00\n"), left: 26 * time.Hour},
		"Slurm INVALID":       {job: slurmSays("7 INVALID\n"), warning: `"INVALID"`},
		"Slurm UNLIMITED":     {job: slurmSays("7 UNLIMITED\n"), warning: `"UNLIMITED"`},
		"Slurm says nothing":  {job: slurmSays(""), warning: `answered ""`},
		"Slurm fails":         {job: job{env: slurmEnv(), commands: map[string]string{"squeue": "echo no contact >&2; exit 1"}}, warning: "squeue: no contact"},
		"Slurm has no squeue": {job: job{env: slurmEnv()}, warning: "not on PATH"},
		"Slurm's variable":    {job: job{env: slurmEnv(fmt.Sprint("SLURM_JOB_END_TIME=", began.Unix()+3600))}, left: time.Hour},
		"Grid Engine request": {job: job{env: gridEngineEnv, files: spool, commands: answers("qstat", "hard resource_list: s_rt=600,h_rt=900\n")}, left: 10 * time.Minute},
		"Grid Engine queue": {job: job{env: gridEngineEnv, files: spool, commands: map[string]string{
			"qstat": "", "qconf": prints("s_rt   INFINITY\nh_rt   02:00:00,[n1=01:00:00]\n"),
		}}, left: 2 * time.Hour},
		"Grid Engine, no limit": {job: job{env: gridEngineEnv, commands: answers("qstat", "")}},
		"Torque":                {job: job{env: torqueEnv, files: nodeFile, commands: answers("qstat", "  Walltime.Remaining = 1800\n")}, left: 30 * time.Minute},
		"Torque's variable":     {job: job{env: append(torqueEnv, "PBS_WALLTIME=7200"), files: nodeFile}, left: 2 * time.Hour},
		"PBS Pro, in a POSIX time zone": {job: job{env: append(pbsProEnv, "TZ=EST5"), files: nodeFile, commands: map[string]string{
			"qstat": fmt.Sprintf("echo '  Resource_List.walltime = 100:00:00'; /bin/date -d @%d '+  stime = %%a %%b %%e %%T %%Y'", hourAgo.Unix()),
		}}, left: 99 * time.Hour},
		"LSF":                {job: lsfSays("1:30 L\n"), left: 90 * time.Minute},
		"LSF, no limit":      {job: lsfSays("-\n")},
		"LSF, an estimate":   {job: lsfSays("0:10 E\n")},
		"LSF, nonsense":      {job: lsfSays("soon\n"), warning: `"soon"`},
		"HTCondor":           {job: condor(fmt.Sprintf("RequestRuntime = 10800\nJobCurrentStartDate = %d\n", hourAgo.Unix())), left: 2 * time.Hour},
		"HTCondor, no limit": {job: condor("ClusterId = 1\n")},
	} {
		t.Run(name, func(t *testing.T) {
			a, _ := test.detect(t)
			end, err := a.Deadline(t.Context())
			if (err != nil) != (test.warning != "") || err != nil && !strings.Contains(err.Error(), test.warning) {
				t.Errorf("warning %v, want %q", err, test.warning)
			}
			from := end.Add(-test.left)
			if test.left == 0 && !end.IsZero() || test.left > 0 && (from.Before(began.Add(-2*time.Second)) || from.After(time.Now())) {
				t.Errorf("deadline %v, want %v from now", end, test.left)
			}
		})
	}
}

func TestSchedulerThatNeverAnswers(t *testing.T) {
	a, _ := job{env: slurmEnv(), commands: map[string]string{"squeue": "exec /bin/sleep 600"}}.detect(t)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if end, err := a.Deadline(ctx); !end.IsZero() || err == nil || !strings.Contains(err.Error(), "did not answer") {
		t.Errorf("got %v, %v", end, err)
	}
}
