// Package snakemake serves Snakemake's generic cluster interface: it makes a task of each job script, tells
// how that ended, and writes the profile that names those commands. The command line calls it, in a process
// for each question, so nothing here is shared between goroutines.
package snakemake
