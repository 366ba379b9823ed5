package broker

import (
	"encoding/json"
	"fmt"
	"os"
	"time"
)

// Access is all that it takes to reach one start of a job. Keep it secret.
type Access struct {
	Host        string        `json:"host"`                  // of the coordinator
	URLs        []string      `json:"urls"`                  // each is tried
	Certificate string        `json:"certificate,omitempty"` // of the embedded server, as PEM
	Secret      string        `json:"secret,omitempty"`
	Site        *Site         `json:"site,omitempty"`     // set if the servers are a site's own
	Job         string        `json:"job"`                // keeps its subjects apart from other jobs'
	Start       string        `json:"start"`              // and from its own earlier starts'
	Holder      string        `json:"holder,omitempty"`   // of the job directory's lock, who wrote the file
	MaxPull     int           `json:"max_pull,omitempty"` // the most messages that a site lets one request ask for
	Timeout     time.Duration `json:"timeout"`            // the worker timeout
}

// Site holds the options for a site's own JetStream cluster. A user and
// password, or a token, go in the URL. Files must be readable on every node.
type Site struct {
	Credentials string `json:"credentials,omitempty"` // a .creds file
	NKey        string `json:"nkey,omitempty"`        // a seed file
	CA          string `json:"ca,omitempty"`
	Certificate string `json:"certificate,omitempty"`
	Key         string `json:"key,omitempty"`
	Replicas    int    `json:"replicas"` // 0 for 3 on a cluster, and 1 on a lone server
}

// IsOf reports whether that holder of the job directory may have written the file. One of format 1 names none.
func (a Access) IsOf(holder string) bool { return a.Holder == holder || a.Holder == "" }

// Beat is the time between a worker's heartbeats.
func (a Access) Beat() time.Duration { return min(time.Second, a.Timeout/6) }

// Lease is how long a worker may act on an answered heartbeat. It ends before
// the coordinator would give the worker's tasks to others.
func (a Access) Lease() time.Duration { return a.Timeout - 2*a.Beat() }

// ReadAccess reads an access file.
func ReadAccess(path string) (Access, error) {
	var a Access
	data, err := os.ReadFile(path)
	if err != nil {
		return a, err
	}
	if err := json.Unmarshal(data, &a); err != nil || len(a.URLs) == 0 || a.Timeout <= 0 {
		return a, fmt.Errorf("%s is no access file: copy the file named access from the live job's directory", path)
	}
	return a, nil
}

// Text returns the content of the access file.
func (a Access) Text() []byte {
	data, _ := json.MarshalIndent(a, "", "  ") // it has only strings and numbers
	return append(data, '\n')
}
