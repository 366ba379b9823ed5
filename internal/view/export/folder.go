package export

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"salvo/internal/store/tasklog"
	"salvo/schema"
)

// maxLabel is how many bytes of a file's name may follow the task's id.
const maxLabel = 100

var unsafeInName = regexp.MustCompile(`[^\pL\pN_.+-]+`)

// Folder writes a file for each task's stdout, and one for its stderr if it has any.
type Folder struct {
	*Results
	Path string
}

// Create makes the folder, or checks that it is empty: files of two jobs or attempts must not mix.
func (f *Folder) Create() error {
	if err := os.MkdirAll(f.Path, 0o777); err != nil {
		return err
	}
	dir, err := os.Open(f.Path)
	if err != nil {
		return err
	}
	defer dir.Close()
	if _, err = dir.Readdirnames(1); err == nil {
		return fmt.Errorf("%s is not empty: name a new folder", f.Path)
	} else if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// Write names the files by the task's id, and then its name or its values.
func (f *Folder) Write(r *schema.Result) error {
	line, err := f.Line(r.ID)
	if err != nil {
		return err
	}
	label := r.Name
	if label == "" && line.Parameters != "" {
		label = line.Tag()
	}
	label = strings.Trim(unsafeInName.ReplaceAllString(label[:min(len(label), maxLabel)], "_"), "._")
	name := strconv.FormatUint(r.ID, 10)
	if label != "" {
		name += "-" + label
	}
	if err := f.writeFile(name+".out", tasklog.Stdout(r)); err != nil || r.StderrBytes == 0 {
		return err
	}
	return f.writeFile(name+".err", tasklog.Stderr(r))
}

// writeFile leaves no file that is not whole.
func (f *Folder) writeFile(name string, section tasklog.Section) error {
	path := filepath.Join(f.Path, name)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if err = errors.Join(f.Pack.Copy(file, section), file.Close()); err != nil {
		os.Remove(path)
	}
	return err
}
