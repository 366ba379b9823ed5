package snakemake

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"salvo/internal/cluster/scheduler"
)

// common is what a profile says to each version of Snakemake.
type common struct {
	Jobs            string   `json:"jobs"`
	Scheduler       string   `json:"scheduler"`
	RerunIncomplete bool     `json:"rerun-incomplete"`
	StatusRate      int      `json:"max-status-checks-per-second"`
	Defaults        []string `json:"default-resources"`
}

var settings = common{
	// Salvo knows the cores, so Snakemake need neither hold rules back nor solve for the best choice of them.
	Jobs: "unlimited", Scheduler: "greedy", StatusRate: 1000,
	// A run that follows a killed one would otherwise wait for tasks that may never run.
	RerunIncomplete: true,
	// Snakemake would give 1000 MB to a rule that names no memory, and Salvo would hold it to that.
	Defaults: []string{"mem_mb=0"},
}

type version7 struct {
	common
	Submit     string `json:"cluster"`
	Status     string `json:"cluster-status"`
	Cancel     string `json:"cluster-cancel"`
	SubmitRate int    `json:"max-jobs-per-second"`
}

type version8 struct {
	common
	Executor    string `json:"executor"`
	Submit      string `json:"cluster-generic-submit-cmd"`
	Status      string `json:"cluster-generic-status-cmd"`
	Cancel      string `json:"cluster-generic-cancel-cmd"`
	CancelBatch int    `json:"cluster-generic-cancel-nargs"`
	StatusEvery int    `json:"seconds-between-status-checks"`
}

// WriteProfile writes a profile for a job, which need not exist yet, and returns its folder. That lies in
// Snakemake's own folder, since a job's directory may yet be made or moved aside.
func WriteProfile(job string) (string, error) {
	program, unknown := os.Executable()
	folder, noFolder := filepath.Abs(filepath.Join(".snakemake", "salvo", filepath.Base(filepath.Clean(job))))
	job, noJob := filepath.Abs(job)
	if err := errors.Join(unknown, noFolder, noJob); err != nil {
		return "", err
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return "", err
	}
	command := func(verb string) string { return scheduler.ShellWords(program, "snakemake", verb, job) }
	// Snakemake fills in braces in the first command, and starts the last with no shell and no arguments of ours.
	submit, cancel := strings.NewReplacer("{", "{{", "}", "}}").Replace(command("submit")), filepath.Join(folder, "cancel")
	return folder, errors.Join(
		os.WriteFile(cancel, []byte("#!/bin/sh\nexec "+command("cancel")+" \"$@\"\n"), 0o777),
		writeConfig(filepath.Join(folder, "config.yaml"), version7{settings, submit, command("status"), cancel, 1000}),
		writeConfig(filepath.Join(folder, "config.v8+.yaml"), version8{settings, "cluster-generic", submit, command("status"), cancel, 1000, 1}),
	)
}

// writeConfig writes JSON, which is also YAML.
func writeConfig[T version7 | version8](path string, config T) error {
	content, err := json.MarshalIndent(config, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(content, '\n'), 0o666)
}
