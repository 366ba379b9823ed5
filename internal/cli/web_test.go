package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
)

func TestWebTellsWhereItIs(t *testing.T) {
	enterEndedJob(t)
	printed, stdout := io.Pipe()
	var messages strings.Builder
	app := &App{Stdout: stdout, Stderr: &messages, Env: []string{"USER=me"}}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended := make(chan error, 1)
	go func() {
		ended <- app.serveDashboard(ctx, "tasks.txt", 0, true)
		stdout.Close()
	}()
	var got webAddress
	if err := json.NewDecoder(printed).Decode(&got); err != nil {
		t.Fatal(err, <-ended)
	}
	host, _ := os.Hostname()
	if want := fmt.Sprintf("ssh -N -L %d:127.0.0.1:%[1]d me@%s", got.Port, host); got.Tunnel != want || !strings.Contains(messages.String(), want) {
		t.Errorf("got %+v and the messages %q, want %q in both", got, &messages, want)
	}
	response, err := http.Get(got.URL)
	if err != nil {
		t.Fatal(err)
	}
	if response.Body.Close(); response.StatusCode != http.StatusOK {
		t.Errorf("%s: %s", got.URL, response.Status)
	}

	for line, want := range map[string]string{
		fmt.Sprint("web tasks.txt --port ", got.Port): "choose another --port",
		"web tasks.txt --port 70000":                  "not between 0 and 65535",
		"web other.txt":                               "no job at other.txt",
	} {
		if exit, stdout, stderr := runBrowserCommand(line); exit != exitUsage || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("%s: exit %d, stdout %q, stderr %q; want %q", line, exit, stdout, stderr, want)
		}
	}
	if stop(); <-ended != nil {
		t.Error("the dashboard did not end cleanly")
	}
}
