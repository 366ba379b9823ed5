package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Row is one row of a task log, by column, with its cells as they are written.
type Row map[string]string

// Number returns a cell as a number, or -1.
func (r Row) Number(column string) int {
	n, err := strconv.Atoi(r[column])
	if err != nil {
		return -1
	}
	return n
}

// Rows reads a job's task log as a user's script would, with none of Salvo's
// code. It leaves out an unfinished last line.
func Rows(jobDir string) (rows []Row, err error) {
	text, err := os.ReadFile(filepath.Join(jobDir, "task.log"))
	if err != nil {
		return nil, err
	}
	var columns []string
	for line := range strings.Lines(string(text)) {
		line, whole := strings.CutSuffix(line, "\n")
		switch cells := strings.Split(line, "\t"); {
		case !whole:
		case columns == nil:
			columns = cells
		case len(cells) != len(columns):
			return nil, fmt.Errorf("row %d of the task log has %d cells: %q", len(rows)+1, len(cells), line)
		default:
			row := Row{}
			for i, column := range columns {
				row[column] = cells[i]
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}
