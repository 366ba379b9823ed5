package scheduler

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"
)

// nodeSet adds up grants by host, keeping the order in which hosts first appear.
type nodeSet struct {
	nodes []Node
	index map[string]int
}

func (s *nodeSet) add(grant Node) error {
	if i, known := s.index[grant.Name]; known {
		node := &s.nodes[i]
		node.Cores += grant.Cores
		node.Memory += grant.Memory
		node.GPUs += grant.GPUs
		return nil
	}
	if err := checkName(grant.Name); err != nil {
		return err
	}
	if len(s.nodes) == maxNodes {
		return errTooManyNodes
	}
	if s.index == nil {
		s.index = map[string]int{}
	}
	s.index[grant.Name] = len(s.nodes)
	s.nodes = append(s.nodes, grant)
	return nil
}

// readHostFile adds up the file that variable names. cores gives the cores
// that a line grants from the words after its host, or 0 if they are wrong.
func readHostFile(env Environ, variable string, cores func(words []string) int) ([]Node, error) {
	path := env.Get(variable)
	if path == "" {
		return nil, fmt.Errorf("%s is not set", variable)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", variable, err)
	}
	var set nodeSet
	for i, line := range strings.Split(string(text), "\n") {
		words := strings.Fields(line)
		if len(words) == 0 {
			continue
		}
		err := errors.New("wrong number of slots")
		if n := cores(words[1:]); n > 0 {
			err = set.add(Node{Name: words[0], Cores: n})
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: cannot read %s: %w", path, i+1, excerpt(line), err)
		}
	}
	if len(set.nodes) == 0 {
		return nil, fmt.Errorf("%s (%s) lists no node", path, variable)
	}
	return set.nodes, nil
}

// oneSlotPerLine reads a host file that has a bare name for each slot.
func oneSlotPerLine(words []string) int {
	if len(words) > 0 {
		return 0
	}
	return 1
}

// markLocal marks the node called name, and reports whether there is one.
func markLocal(nodes []Node, name string) bool {
	for i := range nodes {
		if sameHost(nodes[i].Name, name) {
			nodes[i].Local = true
			return true
		}
	}
	return false
}

// markScriptHost is for schedulers that run the job script on the first node
// of their list, which may know it by another interface's name.
func markScriptHost(nodes []Node) []Node {
	if !markLocal(nodes, hostname()) {
		nodes[0].Local = true
	}
	return nodes
}

// sameHost takes a name without a domain to match the same name with one.
func sameHost(a, b string) bool {
	a, b = strings.ToLower(a), strings.ToLower(b)
	if len(a) > len(b) {
		a, b = b, a
	}
	_, err := netip.ParseAddr(b)
	return a == b || err != nil && strings.HasPrefix(b, a+".")
}
