package export

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"salvo/internal/store/tasklog"
	"salvo/internal/store/tasklog/logtest"
	"salvo/schema"
)

func TestMain(m *testing.M) { logtest.Main(m) }

func harmless(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool {
		return r != '\n' && r != '\t' && unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
	})
}

func rowWith(text string) *schema.Result {
	r := logtest.Row(1, schema.Timeout)
	r.Name, r.Signal, r.Host, r.Reason, r.Command, r.Output, r.Labels = text, text, text, text, text, text, []string{text, "b"}
	return &r
}

func TestJSONIsKeyedByTheColumns(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := logtest.Text().Draw(t, "text")
		var out bytes.Buffer
		var cells map[string]json.RawMessage
		var row struct{ Command string }
		if err := errors.Join(
			(&JSONRows{W: &out}).Write(rowWith(text)), json.Unmarshal(out.Bytes(), &cells), json.Unmarshal(out.Bytes(), &row),
			WriteJSON(&out, text),
		); err != nil {
			t.Fatal(err)
		}
		if !slices.Equal(slices.Sorted(maps.Keys(cells)), slices.Sorted(slices.Values(tasklog.Columns()))) ||
			row.Command != string([]rune(text)) || string(cells["exit"]) != "null" || string(cells["seconds"]) != "1.000" ||
			!harmless(out.String()) || strings.Count(out.String(), "\n") != 2 {
			t.Fatalf("%q", out.String())
		}
	})
}

func csvOf(r *schema.Result) (text string, cells map[string]string, err error) {
	var out bytes.Buffer
	rows, _ := NewCSVRows(&out)
	_ = rows.Write(r)
	records, err := csv.NewReader(bytes.NewReader(out.Bytes())).ReadAll()
	if err != nil {
		return "", nil, err
	}
	cells = map[string]string{}
	for i, name := range records[0] {
		cells[name] = records[1][i]
	}
	return out.String(), cells, nil
}

func TestCSVHoldsNoFormula(t *testing.T) {
	formula := regexp.MustCompile(`(^|[;\t\n])[ "]*[=+@-]`)
	rapid.Check(t, func(t *rapid.T) {
		r := rowWith(logtest.Text().Draw(t, "text"))
		text, cells, err := csvOf(r)
		if err != nil || !harmless(text) {
			t.Fatalf("%q: %v", text, err)
		}
		for name, cell := range cells {
			if formula.MatchString(cell) {
				t.Fatalf("%s is %q", name, cell)
			}
		}
		if harmless(r.Command) && !strings.Contains(r.Command, "\u2028") && !formula.MatchString(r.Command) && cells["command"] != r.Command {
			t.Fatalf("%q became %q", r.Command, cells["command"])
		}
	})
}

func TestCSVHasTheCellsOfTheLog(t *testing.T) {
	log := logtest.New(t)
	r := logtest.Row(1, schema.Failure)
	r.Line, r.Attempt, r.Exit, r.MaxRSS, r.Cores, r.Retry, r.Replay, r.Memory, r.DroppedBytes = 2, 3, 4, 5, 6, 7, 8, 9, 10
	r.Name, r.Signal, r.Reason, r.Labels = "name", "SIGX", "why", []string{"a", "b"}
	r = log.Put(r, "out", "error")
	log.Append()
	data, readErr := os.ReadFile(log.Path)
	_, cells, err := csvOf(&r)
	if err = errors.Join(readErr, err); err != nil {
		t.Fatal(err)
	}
	for i, want := range strings.Split(strings.TrimSpace(string(data[len(tasklog.Header):])), "\t") {
		if name := tasklog.Columns()[i]; cells[name] != want {
			t.Errorf("%s is %q, want %q", name, cells[name], want)
		}
	}
}

func TestUnmeasuredPeakIsNotZero(t *testing.T) {
	log := logtest.New(t)
	brief, unstarted := logtest.Row(1, schema.Success), logtest.Row(2, schema.Invalid)
	unstarted.Host = ""
	log.Append(brief, unstarted)
	data, err := os.ReadFile(log.Path)
	rows := log.Rows()
	if err != nil || len(rows) != 2 {
		t.Fatalf("read %d rows: %v", len(rows), err)
	}
	for i, want := range []struct{ cell, json string }{{"", `"max_rss":null,`}, {"0", `"max_rss":0,`}} {
		var object strings.Builder
		_, cells, err := csvOf(&rows[i])
		err = errors.Join(err, (&JSONRows{W: &object}).Write(&rows[i]))
		logged := strings.Split(strings.Split(string(data), "\n")[i+1], "\t")[slices.Index(tasklog.Columns(), "max_rss")]
		if err != nil || logged != want.cell || cells["max_rss"] != want.cell || !strings.Contains(object.String(), want.json) {
			t.Errorf("row %d has %q in the log, %q in CSV, and is %s (%v)", i+1, logged, cells["max_rss"], &object, err)
		}
	}
}

func TestOutputInEachForm(t *testing.T) {
	log := logtest.New(t)
	for _, test := range []struct{ stdout, text string }{
		{"", ""},
		{"a\tb\n\x1b[2J\a\xe2\x82", "a\tb\n" + `\x1b[2J\x07\xe2\x82`},
		{"first\r\n" + strings.Repeat("\r\x1b[32m 10% ━━\x1b[0m", 50_000) + "\r100%\n", "first\n100% ━━\n"},
		{strings.Repeat("日", 200_000), strings.Repeat("日", 200_000)}, // read in pieces that end inside a character
	} {
		r := log.Put(logtest.Row(1, schema.Success), test.stdout, "error")
		log.Append()
		pack := tasklog.NewPack(log.Pack)
		var raw, text, line, stderr bytes.Buffer
		var object struct {
			Stdout string
			Exact  []byte `json:"stdout_base64"`
		}
		if err := errors.Join(
			(&Output{W: &raw, Pack: pack}).Raw(&r), (&Output{W: &text, Pack: pack}).Text(&r), (&Output{W: &line, Pack: pack}).JSON(&r),
			(&Output{W: &stderr, Pack: pack, Stderr: true}).Raw(&r), json.Unmarshal(line.Bytes(), &object), pack.Close(),
		); err != nil {
			t.Fatal(err)
		}
		if !utf8.ValidString(test.stdout) || object.Exact != nil {
			object.Stdout = string(object.Exact)
		}
		if raw.String() != test.stdout || text.String() != test.text || object.Stdout != test.stdout || stderr.String() != "error" {
			t.Errorf("%.40q gave %.40q, %.40q and %.200q", test.stdout, raw.String(), text.String(), line.String())
		}
	}
}
