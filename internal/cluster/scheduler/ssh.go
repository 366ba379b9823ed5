package scheduler

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// sshHosts is a set of hosts that are reached over ssh.
type sshHosts struct {
	env    Environ
	nodes  []Node
	logins map[string]string // "user@" by host, where one was given
}

var fleetEntry = regexp.MustCompile(`^(\w[\w.-]*@)?([^:@]*)(?::(.*))?$`)

// parseSSHHosts reads entries of the form [user@]hosts[:cores], divided by commas.
func parseSSHHosts(env Environ, list string) (*sshHosts, error) {
	f := &sshHosts{env: env, logins: map[string]string{}}
	var set nodeSet
	for _, entry := range splitOutside(strings.TrimRight(list, ", \r\n"), ',', '[', ']') {
		m := fleetEntry.FindStringSubmatch(strings.TrimSpace(entry))
		if m == nil || strings.Contains(entry, ":") && wholeNumber(m[3]) == 0 {
			return nil, fmt.Errorf("%s is not HOST or HOST:CORES", excerpt(entry))
		}
		hosts, err := expandHosts(m[2])
		if err != nil {
			return nil, err
		}
		for _, host := range hosts {
			if _, known := set.index[host]; known {
				return nil, fmt.Errorf("%s is listed twice", host)
			}
			if err := set.add(Node{Name: host, Cores: wholeNumber(m[3])}); err != nil {
				return nil, err
			}
			f.logins[host] = m[1]
		}
	}
	f.nodes = set.nodes
	if i := slices.IndexFunc(f.nodes, func(n Node) bool {
		return f.logins[n.Name] == "" && (n.Name == "localhost" || sameHost(n.Name, hostname()))
	}); i >= 0 {
		f.nodes[i].Local = true
	}
	return f, nil
}

func (f *sshHosts) launches(worker []string, nodes []Node) []Launch {
	ssh := f.env.path("ssh")
	launches := make([]Launch, len(nodes))
	for i, node := range nodes {
		launches[i] = Launch{Nodes: []string{node.Name}, Env: f.env, Argv: []string{
			ssh, "-n", "-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=20", "-o", "ServerAliveInterval=30",
			f.logins[node.Name] + node.Name, "exec " + ShellWords(slices.Concat(worker, []string{"--node", node.Name})...),
		}}
	}
	return launches
}

var plainWord = regexp.MustCompile(`^[\w@%+:,./-][\w@%+=:,./-]*$`)

// ShellWords joins words so that any shell, whichever a user logs in with,
// splits them again as they were.
func ShellWords(words ...string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
