package export

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"salvo/internal/store/tasklog"
	"salvo/schema"
)

const (
	// MaxResult is the most output of one task that is read as a result.
	MaxResult = 1 << 20
	// maxColumns is as many as a spreadsheet has.
	maxColumns = 16384
)

var (
	// notFinite matches the strings of JSON, so as to pass over them, and the numbers that only Python's JSON has.
	notFinite = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?Infinity|NaN`)
	number    = regexp.MustCompile(`^[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$`)
)

// field is one key of a task's JSON output.
type field struct {
	key   string
	value json.RawMessage
}

// parseResult returns the keys of the JSON object that a task's output is, or has as its last
// line, and the rest of the output. It reports whether there is such an object.
func parseResult(output []byte) (fields []field, rest []byte, found bool) {
	text := bytes.TrimSpace(output)
	if !bytes.HasSuffix(text, []byte{'}'}) {
		return nil, output, false
	}
	if fields, found = parseObject(text); found {
		return fields, nil, true
	}
	last := bytes.LastIndexByte(text, '\n')
	if fields, found = parseObject(text[last+1:]); found {
		return fields, text[:last], true
	}
	return nil, output, false
}

// withoutPickle returns the line of JSON that follows the pickle of a Python call's result, and any other output as it is.
func withoutPickle(output []byte) []byte {
	if bytes.HasPrefix(output, []byte("\x80\x05")) && bytes.HasSuffix(output, []byte{'\n'}) {
		return output[bytes.LastIndexByte(output[:len(output)-1], '\n')+1:]
	}
	return output
}

func parseObject(text []byte) (fields []field, ok bool) {
	if !json.Valid(text) {
		text = notFinite.ReplaceAllFunc(text, func(match []byte) []byte {
			if match[0] == '"' {
				return match
			}
			return strconv.AppendQuote(nil, string(match))
		})
		if !json.Valid(text) {
			return nil, false
		}
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	if first, _ := decoder.Token(); first != json.Delim('{') {
		return nil, false
	}
	for decoder.More() {
		key, _ := decoder.Token() // the text is valid
		f := field{key: key.(string)}
		_ = decoder.Decode(&f.value)
		fields = append(fields, f)
	}
	return fields, true
}

// Results reads the parameters and the JSON output of tasks.
type Results struct {
	Pack *tasklog.Pack
	Line func(id uint64) (schema.Line, error)

	output bytes.Buffer
}

// parameter has one value, or one for each point of a batch.
type parameter struct {
	name   string
	values []string
}

// taskResult is valid until the next is read.
type taskResult struct {
	parameters []parameter
	fields     []field
	isJSON     bool
	rest       []byte // the output that is not in fields
}

func (s *Results) read(r *schema.Result) (t taskResult, err error) {
	line, err := s.Line(r.ID)
	if err != nil {
		return t, err
	}
	for name, value := range line.Parameters.All() {
		i := slices.IndexFunc(t.parameters, func(p parameter) bool { return p.name == name })
		if i < 0 {
			i, t.parameters = len(t.parameters), append(t.parameters, parameter{name: name})
		}
		t.parameters[i].values = append(t.parameters[i].values, value)
	}
	if s.output.Reset(); r.StdoutBytes <= MaxResult {
		err = s.Pack.Copy(&s.output, tasklog.Stdout(r))
	}
	if t.rest = s.output.Bytes(); r.DroppedBytes == 0 { // what is left of a cut object may be a valid one
		t.fields, t.rest, t.isJSON = parseResult(withoutPickle(t.rest))
	}
	return t, err
}

// AppendJSON appends the members "parameters" and "result" for a task, each if it has such, and after a comma.
func (s *Results) AppendJSON(buf []byte, r *schema.Result) ([]byte, error) {
	t, err := s.read(r)
	if err != nil {
		return buf, err
	}
	before := `,"parameters":{`
	for _, p := range t.parameters {
		buf, before = appendString(buf, before, p.name), ","
		if len(p.values) == 1 {
			buf = appendString(buf, ":", p.values[0])
			continue
		}
		buf = appendString(buf, ":[", p.values[0])
		for _, value := range p.values[1:] {
			buf = appendString(buf, ",", value)
		}
		buf = append(buf, ']')
	}
	if len(t.parameters) > 0 {
		buf = append(buf, '}')
	}
	if !t.isJSON {
		return buf, nil
	}
	buf, before = append(buf, `,"result":{`...), ""
	for _, f := range t.fields {
		out := bytes.NewBuffer(append(appendString(buf, before, f.key), ':'))
		if err := WriteJSON(out, f.value); err != nil {
			return buf, err
		}
		buf, before = bytes.TrimSuffix(out.Bytes(), []byte{'\n'}), ","
	}
	return append(buf, '}'), nil
}

// columns numbers names in the order in which they first come.
type columns struct {
	names []string
	index map[string]int
}

func (c *columns) add(name string) {
	if _, known := c.index[name]; !known {
		if c.index == nil {
			c.index = map[string]int{}
		}
		name = strings.Clone(name)
		c.index[name], c.names = len(c.names), append(c.names, name)
	}
}

// ResultTable writes tasks as CSV, with a column for each parameter and each key of their JSON output. It
// must Survey all rows before it writes any, and keeps only the names of the columns.
type ResultTable struct {
	*Results
	W io.Writer

	parameters, keys columns
	hasRest          bool
	cells            []string
	buf              []byte
}

// Survey notes the columns that a row needs.
func (c *ResultTable) Survey(r *schema.Result) error {
	t, err := c.read(r)
	for _, p := range t.parameters {
		c.parameters.add(p.name)
	}
	for _, f := range t.fields {
		c.keys.add(f.key)
	}
	if c.hasRest = c.hasRest || len(t.rest) > 0; len(c.parameters.names)+len(c.keys.names) > maxColumns {
		return fmt.Errorf("with task %d the table has more than %d columns: use --json", r.ID, maxColumns)
	}
	return err
}

// WriteHeader writes the names. One that is taken gets "parameter." or "result." before it.
func (c *ResultTable) WriteHeader() error {
	header := columns{}
	for _, name := range []string{"id", "name", "status"} {
		header.add(name)
	}
	add := func(prefix string, names []string) {
		for _, name := range names {
			for _, taken := header.index[name]; taken || name == "stdout"; _, taken = header.index[name] {
				name = prefix + name
			}
			header.add(name)
		}
	}
	add("parameter.", c.parameters.names)
	if add("result.", c.keys.names); c.hasRest {
		header.add("stdout")
	}
	c.cells = make([]string, len(header.names)-3)
	_, err := c.W.Write(append(appendCells(nil, header.names...)[1:], '\n'))
	return err
}

// Write writes one of the rows that were surveyed.
func (c *ResultTable) Write(r *schema.Result) error {
	t, err := c.read(r)
	if err != nil {
		return err
	}
	clear(c.cells)
	for _, p := range t.parameters {
		c.cells[c.parameters.index[p.name]] = strings.Join(p.values, " ")
	}
	fits := c.hasRest || len(t.rest) == 0
	for _, f := range t.fields {
		at, known := c.keys.index[f.key]
		if fits = fits && known; known {
			c.cells[len(c.parameters.names)+at] = cellOf(f.value)
		}
	}
	if !fits {
		return fmt.Errorf("task %d has run again since the table was begun, and needs other columns: try again", r.ID)
	} else if c.hasRest {
		c.cells[len(c.cells)-1] = strings.TrimRight(string(t.rest), "\r\n")
	}
	c.buf = appendCells(strconv.AppendUint(c.buf[:0], r.ID, 10), r.Name, string(r.Status))
	for _, cell := range c.cells {
		if c.buf = append(c.buf, ','); cell != "" && (cell[0] == '-' || cell[0] == '+') && number.MatchString(cell) {
			c.buf = append(c.buf, cell...) // a number is no formula
		} else {
			c.buf = appendCell(c.buf, cell)
		}
	}
	c.buf = append(c.buf, '\n')
	_, err = c.W.Write(c.buf)
	return err
}

// cellOf returns a string without its quotes, nothing for null, and any other value as JSON.
func cellOf(value json.RawMessage) (text string) {
	if value[0] == '"' || value[0] == 'n' {
		_ = json.Unmarshal(value, &text) // it is valid
		return text
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, value)
	return compact.String()
}
