//go:build namespaces

package integration

import "testing"

// These stories fill small disks of their own, which needs a kernel that lets
// users make namespaces.
func TestScriptsInNamespaces(t *testing.T) { runScripts(t, "testdata/namespaces") }
