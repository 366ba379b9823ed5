package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"salvo/internal/client"
	"salvo/internal/view/dashboard"
	"salvo/internal/view/export"
	"salvo/schema"
)

// webAddress tells where a dashboard is.
type webAddress struct {
	URL     string `json:"url"`
	ViewURL string `json:"view_url"` // cannot steer the job
	Port    int    `json:"port"`
	Tunnel  string `json:"tunnel"` // the command to run on the machine that has the browser
}

func (a *App) webCommand() *cobra.Command {
	var port int
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "web JOB",
		Short: "Watch and steer a job in a browser",
		Long: `Web serves a live dashboard of a job on this host's loopback, and prints its URL
and the ssh tunnel that reaches it. The URL holds a token: whoever has it can read
the tasks' output, and pause, cancel and replay them. The address that the
browser then shows cannot steer the job, and may be passed on. The page follows the
job as it stops, finishes and starts again, until Ctrl-C ends this command.`,
		Example: `  salvo web tasks.txt
  salvo web tasks.txt --port 8421`,
		Args: oneJob,
		RunE: func(cmd *cobra.Command, args []string) error {
			if port < 0 || port > 65535 {
				return fmt.Errorf("--port: %d is not between 0 and 65535", port)
			}
			return a.serveDashboard(cmd.Context(), args[0], port, asJSON)
		},
	}
	cmd.Flags().IntVar(&port, "port", 0, "listen on this `PORT` (default: a free one)")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the URL, the port and the tunnel as one JSON object")
	return cmd
}

func (a *App) serveDashboard(ctx context.Context, typed string, port int, asJSON bool) error {
	dir, err := client.Open(ctx, typed)
	if err != nil {
		return err
	}
	host, hostErr := os.Hostname()
	program, programErr := os.Executable()
	if err := errors.Join(hostErr, programErr); err != nil {
		return err
	}
	server, err := dashboard.Listen(dashboard.Config{
		Source: a.dashboardSource(dir, typed), Port: port, Host: host, Program: program, Env: a.Env, Say: a.sayf,
		Cancel: func(ctx context.Context, request schema.Request) (string, error) {
			return a.cancelJob(ctx, dir, request, new(steerReport))
		},
	})
	if err != nil {
		return fmt.Errorf("%w (choose another --port, or leave it out for a free one)", err)
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal does not wait for a replay to stop

	address := webAddress{URL: server.URL(), ViewURL: server.ViewURL(), Port: server.Port()}
	address.Tunnel = fmt.Sprintf("ssh -N -L %d:127.0.0.1:%[1]d %s", address.Port, a.sshTarget(host))
	a.sayf("to reach the dashboard from another machine, first run there:\n\n    %s\n", address.Tunnel)
	a.sayf("open this URL, and keep it to yourself; Ctrl-C ends the dashboard and leaves the job alone")
	if asJSON {
		err = export.WriteJSON(a.Stdout, address)
	} else {
		_, err = fmt.Fprintln(a.Stdout, address.URL)
	}
	if err != nil {
		return err
	}
	return server.Run(ctx)
}

// sshTarget names the user too, who is often called otherwise on a laptop.
func (a *App) sshTarget(host string) string {
	for _, variable := range a.Env {
		if user, ok := strings.CutPrefix(variable, "USER="); ok && user != "" {
			return user + "@" + host
		}
	}
	return host
}
