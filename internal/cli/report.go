package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"salvo/internal/client"
	"salvo/internal/units"
	"salvo/internal/view/dashboard"
	"salvo/internal/view/export"
	"salvo/internal/view/terminal"
)

// reportReceipt tells what report wrote.
type reportReceipt struct {
	File   string `json:"file"`
	Bytes  int    `json:"bytes"`
	Failed uint64 `json:"failed"`
	Listed int    `json:"listed"` // failed tasks that the report holds
}

func (a *App) reportCommand() *cobra.Command {
	var file string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "report JOB -o FILE",
		Short: "Write a job's charts and failures as one offline HTML file",
		Long: `Report writes the pictures, failure groups and advice of the dashboard as one HTML
file that needs no server and no network. It lists up to 500 failed tasks, some
of every group, with their commands and the start and end of their output.`,
		Example: `  salvo report tasks.txt -o report.html`,
		Args:    oneJob,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkReportFile(file, asJSON); err != nil {
				return err
			}
			dir, err := client.OpenNow(args[0])
			if err != nil {
				return err
			}
			report, err := dashboard.NewReport(cmd.Context(), a.dashboardSource(dir, args[0]))
			if err != nil {
				return err
			}
			return a.writeReport(report, file, asJSON)
		},
	}
	cmd.Flags().StringVarP(&file, "output", "o", "", "write the report to `FILE`, or to stdout for -")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print what was written as one JSON object")
	_ = cmd.MarkFlagFilename("output", "html")
	return cmd
}

func (a *App) writeReport(report dashboard.Report, file string, asJSON bool) error {
	if file == "-" {
		_, err := io.WriteString(a.Stdout, report.HTML)
		return err
	}
	if err := os.WriteFile(file, []byte(report.HTML), 0o666); err != nil {
		return fmt.Errorf("write the report: %w", err)
	}
	if asJSON {
		return export.WriteJSON(a.Stdout, reportReceipt{file, len(report.HTML), report.Failed, report.Listed})
	}
	a.sayf("wrote %s (%s)", terminal.Printable(file), units.RoughSize(int64(len(report.HTML))))
	return nil
}

func checkReportFile(file string, asJSON bool) error {
	switch {
	case file == "":
		return errors.New("name the file to write, as in -o report.html")
	case file == "-" && asJSON:
		return errors.New("--json and -o - both need stdout: give -o a file")
	case file != "-" && holdsOtherData(file):
		return fmt.Errorf("%s exists and is not an HTML file: choose another name, or remove it first", terminal.Printable(file))
	}
	return nil
}

// holdsOtherData catches a slip such as -o tasks.txt.
func holdsOtherData(path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 || strings.HasPrefix(strings.ToLower(filepath.Ext(path)), ".htm") {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return true
	}
	defer file.Close()
	const doctype = "<!doctype html>"
	start, _ := io.ReadAll(io.LimitReader(file, int64(len(doctype)))) // a short read does not match
	return !bytes.EqualFold(start, []byte(doctype))
}
