package sweep

import (
	"encoding/csv"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"salvo/internal/input/taskfile"
	"salvo/schema"
)

func overTable(template, text string) string {
	return outline(Spec{Args: []string{template}, Table: "-"}, "", text)
}

func TestTablesAsSpreadsheetsSaveThem(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("sample id\tfile\r\né\ta,b.fa\r\n2\tc.fa\r\n")
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"clean":        "sample id,file\né,\"a,b.fa\"\n2,c.fa\n",
		"mark":         "\ufeff\"sample id\",file\r\né,\"a,b.fa\"\r\n2,c.fa",
		"utf-16":       utf16,
		"semicolons":   "sample id;file\né;a,b.fa\n2;c.fa\n",
		"sep line":     "sep=:\r\nsample id:file\né:a,b.fa\n2:c.fa\n",
		"empty rows":   ";\n\nsample id;file\n;\né;a,b.fa\n \n2;c.fa\n;;\n",
		"header":       " SAMPLE_ID , File\né , \"a,b.fa\"\n2, c.fa \n",
		"titles":       "Samples, May;;\n\"by \"\"us\"\"\";;\n;;\nsample id;file;\né;a,b.fa;\n2;c.fa;\n",
		"more columns": ",file,note,note,sample id\n0,\"a,b.fa\",5\" disk,,é\n1,c.fa,\"two\nlines\",,2\n",
	} {
		if got, want := overTable("x {sample id} {File.}", text), "x é 'a,b' / x 2 c"; got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestTables(t *testing.T) {
	for _, c := range []struct{ template, text, want string }{
		{"x", ";;\na;b\n1;\n", "x 1 ''"},
		{"x {2}", "a\tb\n\t2\n", "x 2"},
		{"x {a}", "a\n", ""},
		{"x {a} {A}", "A,a\n1,\" 2 \"\n", "x ' 2 ' 1"},
		{"x {2020} {a.}", "a.,2020\n1.x,2\n", "x 2 1.x"},
		{"awk '{print}' {f} {a,b}", "f\n1\n", "awk '{print}' 1 {a,b}"},
		{"x {a}", "a,b\n\n1\n2,3\n", "invalid 3: the row has only 1 of the header's 2 cells / x 2"},
		{"x {a}", "a,b\n\"1\n\",2,3\n", "invalid 2: the row has 3 cells and the header 2..."},
		{"x {a}", "a,b\na,b\n", "invalid 2: the row repeats the header"},
		{"x {a}", "a,b\n1,\x00\n", "invalid 2: the row holds a NUL byte"},
		{"x {a} {smaple}", "a,sample\n1,2\n", `error: stdin has no column "smaple"; its header is ["a" "sample"]...`},
		{"x {a}", "a,a\n1,2\n", `error: stdin has 2 columns that "{a}" could mean...`},
		{"x {1}", "Title,\na,b\n1,2\n", "error: stdin: line 1 has fewer cells than the rows below it..."},
		{"x", "# from\n# when\na;b\n1;2\n", "x 1 2"},
		{"x", "Who,,What,\na,b,c,d\n1,2,3,4\n", "error: stdin: line 1 has fewer cells..."},
		{"x {a}", "# from\n# when\na;b\n1;2\n", "x 1"},
		{"x", "a\n1;2\n3\n", "x '1;2' / x 3"},
		{"x {a}", "a,b,c\nTotal,1,2\n\"Total\",,2\nTotal,,4\n", "x Total / x Total / invalid 4: the row looks like a spreadsheet's total..."},
		{"x {a}", "a,b\ns1,0.333\ns2,n/a\ns3,10\nTotal,10.33\n", "x s1 / x s2 / x s3 / invalid 5: the row looks like a spreadsheet's total..."},
		{"x {a}", "a,year\nNorth,2020\nSouth,2020\nTotal,2020\n", "x North / x South / x Total"},
		{"x {a}", "a,b\n1,\"2\n3,4\n", `error: stdin:2: a cell starts with " and does not end with one...`},
		{"x {a}", "a\n1\n\"" + strings.Repeat("x\n", taskfile.MaxLine), "error: stdin:3: the row is over 1 MiB..."},
		{"x {a}", "PK\x03\x04\n", "error: stdin: it is not a text table..."},
		{"x {a}", "\n,,\n", "error: stdin: the table is empty..."},
	} {
		if got := overTable(c.template, c.text); !matches(got, c.want) {
			t.Errorf("%q over %.60q:\n got %.200s\nwant %s", c.template, c.text, got, c.want)
		}
	}
}

func TestWarnings(t *testing.T) {
	dir := folderWith(t, map[string]string{
		"t.csv": "id|temp|size|list\n1|280|1,300|a,b\n2|280,5|1|0,1,2\n3|1,5|2|\n", "list": "a\nb \nc \n",
	})
	for want, spec := range map[string]Spec{
		"":                                  {Args: args("x {id} {list}"), Table: "t.csv"},
		`t.csv:3: "280,5" reaches...`:       {Args: args("x {1} {temp} ::: 1,5"), Table: "t.csv"},
		`t.csv:2: "1,300" reaches...`:       {Args: args("x"), Table: "t.csv"},
		`list:2: "b " ends with a blank...`: {Args: args("x :::: list")},
	} {
		sweep, err := Open(spec, dir, nil)
		if err != nil {
			t.Fatal(err)
		}
		got := sweep.Warnings()
		if len(got) > 1 || !matches(strings.Join(got, ""), want) {
			t.Errorf("%v warns %q; want %s", spec, got, want)
		}
		if n, err := sweep.Read(make([]schema.Line, 9)); n != 3 || sweep.Close() != nil {
			t.Errorf("%v then gives %d tasks, %v", spec, n, err)
		}
	}
}

// FuzzTable reads any text as a table, and then as a cell that must come back.
func FuzzTable(f *testing.F) {
	for _, text := range []string{"a,b\n1,2\n", "sep=;\r\nt\n;\na;b\n\"1\"\"\";2;3", "\xff\xfea\x00", "a\tb\n\"\n", "\r", " 5\" "} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		all, _ := lines(Spec{Args: []string{"x {}"}, Table: "-"}, "", text)
		for _, line := range all {
			if strings.ContainsAny(line.Text, "\n\r\x00") {
				t.Fatalf("a task is %q", line.Text)
			}
		}
		if errorCell.MatchString(text) || groupedNumber.MatchString(text) {
			return
		}
		// A cell of several lines with a comma may be refused as rows with stray quotes.
		if strings.ContainsAny(text, "\r\x00\ufeff") || text != strings.TrimSpace(text) || strings.Contains(text, "\n") && strings.Contains(text, ",") {
			return
		}
		var saved strings.Builder
		if err := csv.NewWriter(&saved).WriteAll([][]string{{"a", "b"}, {"1", text}}); err != nil {
			t.Fatal(err)
		}
		if got, want := overTable("x {a} {b}", saved.String()), "x 1 "+taskfile.Quote(text); got != want {
			t.Fatalf("got %q; want %q", got, want)
		}
	})
}
