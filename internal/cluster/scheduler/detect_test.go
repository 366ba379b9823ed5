package scheduler

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const slurmDetailOfArray = `JobId=9 ArrayJobId=7 ArrayTaskId=1 JobName=x
     Nodes=n3 CPU_IDs=0-1 Mem=9 GRES=

JobId=7 ArrayJobId=7 ArrayTaskId=2 JobName=x
   TRES=cpu=10,mem=5000M,node=3,billing=10
     Nodes=n1 CPU_IDs=0-3 Mem=2048 GRES=gpu:2(IDX:0-1)
     Nodes=n2 CPU_IDs=0-3 Mem=2048 GRES=gpu:a100:2(IDX:0,2),nic:1(IDX:0),gpu:t4:1(IDX:3)
     Nodes=n3 CPU_IDs=0-1 Mem=1024 GRES=(null)

JobId=8 ArrayJobId=7 ArrayTaskId=3 JobName=x
     Nodes=n1 CPU_IDs=4 Mem=9 GRES=
`

const pbsProStatus = `Job Id: 12[3].server
    exec_host = a/0*4+b/0*4+a/1*2
    exec_vnode = (a:ncpus=4:mem=8388608kb:ngpus=1)+(b[0]:ncpus=2:mem=1gb+b[1]:nc
	pus=2:mem=1gb)+(a:ncpus=2)
`

func TestDetect(t *testing.T) {
	const srun = "--ntasks-per-node=1 --whole --overlap --mem=0 --cpu-bind=none --kill-on-bad-exit=0 --wait=0 --no-kill " +
		"--export=ALL --mpi=none --input=none --quiet"
	tests := map[string]struct {
		job
		scheduler, id string
		nodes         []Node
		follower      bool
		launches      []string // for the nodes that are not local
	}{
		"no scheduler": {job: job{env: []string{"SGE_ROOT=/opt/sge"}}, nodes: []Node{{Name: "{here}", Local: true}}},
		"Slurm that does not answer, imitating PBS": {
			job:       job{env: slurmEnv("SLURM_MEM_PER_CPU=512", "PBS_JOBID=7")},
			scheduler: Slurm, id: "7",
			nodes:    []Node{{"n1", 4, 2 * gibibyte, 0, true}, {"n2", 4, 2 * gibibyte, 0, false}, {"n3", 2, gibibyte, 0, false}},
			launches: []string{"srun --job-name=salvo --nodelist=n2,n3 --nodes=2 --ntasks=2 " + srun + " /w"},
		},
		"Slurm array with GPUs": {
			job:       job{env: slurmEnv(), commands: map[string]string{"scontrol": prints(slurmDetailOfArray)}},
			scheduler: Slurm, id: "7",
			nodes: []Node{{"n1", 4, 2 * gibibyte, 2, true}, {"n2", 4, 2 * gibibyte, 3, false}, {"n3", 2, gibibyte, NoGPUs, false}},
			launches: []string{
				"srun --job-name=salvo --nodelist=n2 --nodes=1 --ntasks=1 " + srun + " --gres=gpu:3 --exclude=n1,n3 /w",
				"srun --job-name=salvo --nodelist=n3 --nodes=1 --ntasks=1 " + srun + " --gres=none /w",
			},
		},
		"Slurm heterogeneous, from a login node": {
			job: job{env: []string{
				"SLURM_JOB_ID=7", "SLURM_HET_SIZE=2", "SLURM_JOB_NODELIST_HET_GROUP_0=a", "SLURM_JOB_CPUS_PER_NODE_HET_GROUP_0=40",
				"SLURM_JOB_NODELIST_HET_GROUP_1=b", "SLURM_JOB_CPUS_PER_NODE_HET_GROUP_1=8", "SLURM_MEM_PER_NODE_HET_GROUP_1=1024",
			}},
			scheduler: Slurm, id: "7",
			nodes: []Node{{"a", 40, 0, 0, false}, {"b", 8, gibibyte, 0, false}},
			launches: []string{
				"srun --job-name=salvo --nodelist=a --nodes=1 --ntasks=1 " + srun + " --het-group=0 /w",
				"srun --job-name=salvo --nodelist=b --nodes=1 --ntasks=1 " + srun + " --het-group=1 /w",
			},
		},
		"inside a task": {
			job:       job{env: slurmEnv("SALVO_JOB_ID=7", "SALVO_CORES=2")},
			scheduler: Slurm, id: "7", nodes: []Node{{"n1", 2, 0, 0, true}},
		},
		"Grid Engine, serial": {
			job:       job{env: append(gridEngineEnv, "SGE_TASK_ID=3")},
			scheduler: GridEngine, id: "5.3", nodes: []Node{{"{here}", 1, 0, 0, true}},
		},
		"Grid Engine, a host in two queues": {
			job: job{
				env:      append(gridEngineEnv, "PE_HOSTFILE={dir}/hosts"),
				files:    map[string]string{"hosts": "b 2 all.q@b UNDEFINED\na 3 all.q@a 0,0:0,1\na 1 x.q@a <NULL>\n"},
				commands: map[string]string{"qstat": prints("hard resource_list:         h_rt=600,h_vmem=1G\n")},
			},
			scheduler: GridEngine, id: "5",
			nodes:    []Node{{"b", 2, 2 * gibibyte, 0, true}, {"a", 4, 4 * gibibyte, 0, false}},
			launches: []string{"qrsh -inherit -nostdin -noshell -V a /w --node a"},
		},
		"Torque": {
			job: job{
				env:      torqueEnv,
				files:    map[string]string{"nodes": "a\nb\nb\n", "gpus": "b-gpu0\nb-gpu1\n"},
				commands: map[string]string{"qstat": prints("    Resource_List.mem = 6gb\n")},
			},
			scheduler: Torque, id: "12.server",
			nodes:    []Node{{"a", 1, 2 * gibibyte, NoGPUs, true}, {"b", 2, 4 * gibibyte, 2, false}},
			launches: []string{"pbsdsh -h b /w --node b"},
		},
		"PBS Pro, a line a chunk": {
			job: job{
				env:      pbsProEnv,
				files:    map[string]string{"nodes": "a.site\na.site\nb.site\n"},
				commands: map[string]string{"qstat": prints(pbsProStatus)},
			},
			scheduler: PBSPro, id: "12[3].server",
			nodes:    []Node{{"a.site", 6, 8 * gibibyte, 1, true}, {"b.site", 4, 2 * gibibyte, 0, false}},
			launches: []string{"pbsdsh -n 2 -- /w --node b.site"},
		},
		"PBS Pro that does not answer": {
			job:       job{env: pbsProEnv, files: map[string]string{"nodes": "a\n"}},
			scheduler: PBSPro, id: "12[3].server", nodes: []Node{{"a", 4, 0, 0, true}},
		},
		"LSF": {
			job:       job{env: []string{"LSB_JOBID=3", "LSB_JOBINDEX=0", "LSB_MCPU_HOSTS=a 4 {here} 2 "}},
			scheduler: LSF, id: "3",
			nodes:    []Node{{"a", 4, 0, 0, false}, {"{here}", 2, 0, 0, true}},
			launches: []string{"blaunch -n -z a -no-shell /w --node a"},
		},
		"LSF array with several cores a slot": {
			job: job{
				env:   []string{"LSB_JOBID=3", "LSB_JOBINDEX=2", "LSB_DJOB_HOSTFILE={dir}/hosts", "LSB_AFFINITY_HOSTFILE={dir}/cores"},
				files: map[string]string{"hosts": "a\na\n", "cores": "a 0,1,2\na 3,4,5 0 1\n"},
			},
			scheduler: LSF, id: "3[2]", nodes: []Node{{"a", 6, 0, 0, true}},
		},
		"HTCondor slot inside a Slurm job": {
			job: job{
				env:   slurmEnv(htCondorEnv...),
				files: map[string]string{"job.ad": "ClusterId = 4\nProcId = 1\n", "machine.ad": "Cpus = 3\nMemory = 1024\nGPUs = 0\n"},
			},
			scheduler: HTCondor, id: "4.1", nodes: []Node{{"{here}", 3, gibibyte, NoGPUs, true}},
		},
		"HTCondor parallel universe": {
			job: job{
				env: append(htCondorEnv, "_CONDOR_NPROCS=2", "_CONDOR_PROCNO=1"),
				files: map[string]string{
					"job.ad": "ClusterId = 4\nProcId = 0\nAllRemoteHosts = \"slot1_2@p,slot1_1@p\"\n", "machine.ad": "Cpus = 2\nGPUs = 1\n",
				},
			},
			scheduler: HTCondor, id: "4.0", follower: true,
			nodes: []Node{{"slot1_2@p", 2, 0, 1, false}, {"slot1_1@p", 2, 0, 1, true}},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			a, fill := test.detect(t)
			if a.Scheduler != test.scheduler || a.JobID != test.id || a.Follower != test.follower {
				t.Errorf("scheduler %q, id %q, follower %v", a.Scheduler, a.JobID, a.Follower)
			}
			for i := range test.nodes {
				test.nodes[i].Name = fill.Replace(test.nodes[i].Name)
			}
			if diff := cmp.Diff(test.nodes, a.Nodes); diff != "" {
				t.Error(diff)
			}
			var launches []string
			for _, launch := range a.Launches([]string{"/w"}, a.Remote()) {
				launches = append(launches, strings.Join(launch.Argv, " "))
			}
			if diff := cmp.Diff(test.launches, launches); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestUnreadableAllocationIsAnError(t *testing.T) {
	for want, test := range map[string]struct {
		job
		Options
	}{
		`SLURM_JOB_NODELIST="n[1-"`:      {job: job{env: slurmEnv("SLURM_JOB_NODELIST=n[1-")}},
		`SLURM_JOB_NODELIST is not set`:  {job: job{env: []string{"SLURM_JOB_ID=1"}}},
		`"4(x2)": 2 counts for the 3`:    {job: job{env: slurmEnv("SLURM_JOB_CPUS_PER_NODE=4(x2)")}},
		`LSB_MCPU_HOSTS="a 4 b"`:         {job: job{env: []string{"LSB_JOBID=1", "LSB_MCPU_HOSTS=a 4 b"}}},
		`nodes: no such file`:            {job: job{env: torqueEnv}},
		`lists no node`:                  {job: job{env: pbsProEnv, files: map[string]string{"nodes": "\n"}}},
		`hosts:2: cannot read "b many"`:  {job: job{env: append(gridEngineEnv, "PE_HOSTFILE={dir}/hosts"), files: map[string]string{"hosts": "a 1\nb many\n"}}},
		`job.ad: no such file`:           {job: job{env: htCondorEnv}},
		`not a slurm job`:                {Options: Options{Name: "Slurm"}},
		`unknown scheduler "moab"`:       {Options: Options{Name: "moab"}},
		`needs --hosts`:                  {Options: Options{Name: "ssh"}},
		`"a:0" is not HOST`:              {Options: Options{Hosts: "a:0"}},
		`a is listed twice`:              {Options: Options{Hosts: "a,b,a:2"}},
		`"-oProxyCommand" is not a host`: {Options: Options{Hosts: "-oProxyCommand"}},
	} {
		test.Env, _ = test.build(t)
		if _, err := Detect(t.Context(), test.Options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestSchedulerNoneUsesThisMachine(t *testing.T) {
	a, err := Detect(t.Context(), Options{Env: slurmEnv("SLURM_JOB_NODELIST=n[1-"), Name: None})
	if err != nil || a.JobID != "" || len(a.Nodes) != 1 || !a.Nodes[0].Local {
		t.Errorf("got %+v, %v", a, err)
	}
}

func TestHosts(t *testing.T) {
	a, err := Detect(t.Context(), Options{Env: slurmEnv(), Hosts: "localhost:2, me@n[1,3]:8,b,"})
	if err != nil {
		t.Fatal(err)
	}
	want := []Node{{"localhost", 2, 0, 0, true}, {"n1", 8, 0, 0, false}, {"n3", 8, 0, 0, false}, {"b", 0, 0, 0, false}}
	if diff := cmp.Diff(want, a.Nodes); diff != "" || a.Scheduler != SSH || a.JobID != "7" {
		t.Errorf("scheduler %s, id %s\n%s", a.Scheduler, a.JobID, diff)
	}
	argv := a.Launches([]string{"/my salvo", "it's $HOME"}, a.Nodes[1:2])[0].Argv
	if diff := cmp.Diff([]string{"me@n1", `exec '/my salvo' 'it'\''s $HOME' --node n1`}, argv[len(argv)-2:]); diff != "" {
		t.Error(diff)
	}
}
