package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"salvo/internal/node/suspension"
)

// pbs is what Torque and PBS Pro share.
type pbs struct{ env Environ }

func isTorque(env Environ) bool {
	return env.Get("PBS_NP") != "" || env.Get("PBS_NUM_NODES") != "" || strings.HasPrefix(env.Get("PBS_VERSION"), "TORQUE")
}

// TracksSession reports whether env is that of a PBS batch job, whose processes must stay in its session.
func TracksSession(env Environ) bool {
	name := enclosing(env).name
	return (name == Torque || name == PBSPro) && env.Get("PBS_ENVIRONMENT") != "PBS_INTERACTIVE"
}

func (p pbs) jobID() string { return p.env.Get("PBS_JOBID") }

// attributes returns what qstat knows of the job. It folds long values onto
// lines that begin with a tab.
func (p pbs) attributes(ctx context.Context) (map[string]string, error) {
	// It prints times in the zone of TZ, which may have a POSIX form that Go cannot read.
	answer, err := append(slices.Clip(p.env), "TZ=UTC0").ask(ctx, "qstat", "-f", p.jobID())
	return settings(strings.ReplaceAll(answer, "\n\t", ""), "\n"), err
}

func (p pbs) deadline(ctx context.Context) (time.Time, error) {
	asked := time.Now()
	job, err := p.attributes(ctx)
	if left := job["Walltime.Remaining"]; left != "" {
		span, err := parseClock(left)
		return asked.Add(span), err
	}
	limit := cmp.Or(job["Resource_List.walltime"], p.env.Get("PBS_WALLTIME"))
	if limit == "" {
		return time.Time{}, err
	}
	span, err := parseClock(limit)
	if err != nil {
		return time.Time{}, err
	}
	if start, err := time.Parse(time.ANSIC, cmp.Or(job["stime"], job["start_time"])); err == nil {
		// The time used tells whether a suspension counted. It is sampled too seldom to go by alone.
		used, err := parseClock(job["resources_used.walltime"])
		if err != nil {
			return start.Add(span), nil
		}
		return start.Add(span + min(suspension.Total(), max(asked.Sub(start)-used, 0))), nil
	}
	written, err := os.Stat(p.env.Get("PBS_NODEFILE")) // as the job started
	if err != nil {
		return time.Time{}, err
	}
	return written.ModTime().Add(span), nil
}

type torque struct{ pbs }

func openTorque(env Environ) system { return torque{pbs{env}} }

func (t torque) nodes(ctx context.Context) ([]Node, error) {
	nodes, err := readHostFile(t.env, "PBS_NODEFILE", oneSlotPerLine)
	if err != nil {
		return nil, err
	}
	total := 0
	for _, node := range nodes {
		total += node.Cores
	}
	job, _ := t.attributes(ctx) // without an answer the workers ask their hosts
	perCore := cmp.Or(ParseMemory(job["Resource_List.pmem"]), ParseMemory(job["Resource_List.mem"])/int64(total))
	gpus, gpuErr := os.ReadFile(t.env.Get("PBS_GPUFILE"))
	for i := range nodes {
		node := &nodes[i]
		node.Memory = perCore * int64(node.Cores)
		for line := range strings.FieldsSeq(string(gpus)) {
			if at := strings.LastIndex(line, "-gpu"); at > 0 && sameHost(line[:at], node.Name) {
				node.GPUs++
			}
		}
		if gpuErr == nil && node.GPUs == 0 {
			node.GPUs = NoGPUs
		}
	}
	return markScriptHost(nodes), nil
}

func (t torque) launches(worker []string, nodes []Node) []Launch {
	pbsdsh := t.env.path("pbsdsh")
	return perNode(t.env, worker, nodes, func(node Node) []string { return []string{pbsdsh, "-h", node.Name} })
}

type pbsPro struct {
	pbs
	firstLine map[string]int // of each host in the node file, from 0
}

func openPBSPro(env Environ) system { return &pbsPro{pbs: pbs{env}} }

// nodes takes the cores from qstat, because the node file has a line for each
// MPI rank, which by default is one for a whole chunk.
func (p *pbsPro) nodes(ctx context.Context) ([]Node, error) {
	nodes, err := readHostFile(p.env, "PBS_NODEFILE", oneSlotPerLine)
	if err != nil {
		return nil, err
	}
	lines, err := os.ReadFile(p.env.Get("PBS_NODEFILE"))
	if err != nil {
		return nil, err
	}
	p.firstLine = map[string]int{}
	for i, host := range slices.Backward(strings.Fields(string(lines))) {
		p.firstLine[host] = i
	}
	var grants []Node
	if job, _ := p.attributes(ctx); job["exec_vnode"] != "" {
		if grants, err = readChunks(job["exec_host"], job["exec_vnode"]); err != nil {
			return nil, fmt.Errorf("cannot read exec_vnode %s: %w", excerpt(job["exec_vnode"]), err)
		}
	}
	for i, node := range nodes {
		nodes[i].Cores = max(node.Cores, p.env.count("NCPUS"))
		if at := slices.IndexFunc(grants, func(g Node) bool { return sameHost(g.Name, node.Name) }); at >= 0 {
			nodes[i].Cores, nodes[i].Memory, nodes[i].GPUs = grants[at].Cores, grants[at].Memory, grants[at].GPUs
		}
	}
	return markScriptHost(nodes), nil
}

// readChunks adds up "(a:ncpus=4:mem=8gb)+(b[0]:ncpus=2+b[1]:ncpus=2)" by the
// hosts of "a/0*4+b/0*4", which has an entry for each chunk.
func readChunks(execHost, execVnode string) ([]Node, error) {
	hosts, chunks := strings.Split(execHost, "+"), splitOutside(execVnode, '+', '(', ')')
	if len(hosts) != len(chunks) {
		return nil, fmt.Errorf("it does not match exec_host %s", excerpt(execHost))
	}
	var set nodeSet
	for i, chunk := range chunks {
		host, _, _ := strings.Cut(hosts[i], "/")
		for vnode := range strings.SplitSeq(strings.Trim(chunk, "()"), "+") {
			has := settings(vnode, ":")
			grant := Node{Name: host, Cores: wholeNumber(has["ncpus"]), Memory: ParseMemory(has["mem"]), GPUs: wholeNumber(has["ngpus"])}
			if err := set.add(grant); err != nil {
				return nil, err
			}
		}
	}
	return set.nodes, nil
}

func (p *pbsPro) launches(worker []string, nodes []Node) []Launch {
	pbsdsh := p.env.path("pbsdsh")
	return perNode(p.env, worker, nodes, func(node Node) []string {
		return []string{pbsdsh, "-n", strconv.Itoa(p.firstLine[node.Name]), "--"}
	})
}
