package taskfile

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

// pastHead puts a line where only the quick tests can lead to it.
var pastHead = strings.Repeat("true\n", headLines)

func TestNothingAfterARefusedLineIsRead(t *testing.T) {
	for text, want := range map[string]string{
		"#SALVO barier check":                 "unknown directive",
		"#salvo barrier chek":                 "unknown directive",
		"#salvo barier":                       "unknown directive",
		"# SALVO barrier check":               "unknown directive",
		"#SLAVO barrier":                      "unknown directive",
		"#SALVO_BARRIER":                      "unknown directive",
		"#DISBATCH BARRIER":                   "#SALVO barrier",
		"#DISBATCH PREFIX cd;":                "disBatch",
		"#HQ --cpus=2":                        "HyperQueue",
		"#SWARM -t 8 -g 16":                   "--cores for -t",
		"./sim > out-$LAUNCHER_JID":           "TACC's launcher, and means nothing to Salvo; use $SALVO_TASK_ID",
		"./sim \\\n > ${LAUNCHER_TSK_ID}.txt": "$SALVO_SLOT",
		"./sim > out-${DISBATCH_TASKID}":      "disBatch",
		"./sim > out-$DISBATCH_TASKID_ZP":     "disBatch",
		"./sim $HQ_TASK_ID":                   "HyperQueue",
		"./sim $PARALLEL_SEQ":                 "GNU parallel",
		"mkdir runPYL_ID":                     "pylauncher",
		"4,./sim; true":                       "cores=N",
		"__barrier__":                         "#SALVO barrier",
		"[@ sub @] ./sim; true":               "dir=PATH",
		"[# 1 #] ./sim":                       "GREASY",
		"for d in a b; do":                    "goes on past its line",
		"do":                                  "goes on past its line",
		"if [ -f x ]; then":                   "goes on past its line",
		"case $x in":                          "goes on past its line",
		"f() {":                               "goes on past its line",
		"cores=2 make &&":                     "goes on past its line",
		"sort a |":                            "goes on past its line",
		"cat > job.sh <<'EOF'":                "goes on past its line",
	} {
		input := pastHead + text + "\nnext\n"
		for _, r := range []io.Reader{strings.NewReader(input), iotest.OneByteReader(strings.NewReader(input))} {
			lines, err := readUntilError(NewReader(r))
			if notice, _ := errors.AsType[Notice](err); len(lines) != headLines || notice.Line != headLines+1 || !strings.Contains(notice.Reason, want) {
				t.Errorf("%q gives %d lines and %v; want a refusal with %q", text, len(lines), err, want)
			}
		}
	}
}

func TestLookAlikesAreNotRefused(t *testing.T) {
	t.Setenv("HQ_JOB_ID", "7")
	for _, text := range []string{
		"# salvo barrier check stops the job", "# #SALVO barrier", "#swarm -f this.swarm -g 4", "# barrier", "# uses $LAUNCHER_JID", "# what to do",
		"LAUNCHER_JID=$SALVO_TASK_ID; ./sim $LAUNCHER_JID", "./sim ${LAUNCHER_JID:-1}", "echo $LAUNCHER_DIR $HQ_JOB_ID", "grep PYL_'ID' f",
		"hq submit bash -c 'echo $HQ_TASK_ID'", "7z x a,b", "[ -f x ] && run", "echo what to do", "echo a \\|", "run # and then", "sort in",
		"echo $((1<<bits))", "cat <<< WORD", "echo '<<EOF'", "shell=none echo a |", "for i in 1 2; do run $i; done", "run &",
	} {
		reader := NewReader(strings.NewReader(text + "\nnext\n"))
		if lines, err := readUntilError(reader); !errors.Is(err, io.EOF) || lines[len(lines)-1].Text != "next" || len(reader.Warnings()) > 0 {
			t.Errorf("%q gives %v, and warns %v", text, err, reader.Warnings())
		}
	}
}

func TestLoneSetUpWarns(t *testing.T) {
	for text, want := range map[string]string{
		pastHead + "cd /scratch":        "use dir=",
		pastHead + "export A='1 2';":    "use --env",
		pastHead + "module load gcc/12": "run it before salvo",
		"OUT=$(pwd)/out":                "use --env",
		"conda activate x":              "run it before salvo",
		". venv/bin/activate":           "run it before salvo",
		"wait":                          "#SALVO barrier",
		"cd x && run":                   "",
		"module load gcc; run":          "",
		"module list":                   "",
		"A=1 run":                       "",
		"exporter x":                    "",
		"source job.sh":                 "",
	} {
		reader := NewReader(strings.NewReader(text + "\nnext\n"))
		lines, err := readUntilError(reader)
		got := reader.Warnings()
		if !errors.Is(err, io.EOF) || (want == "") != (len(got) == 0) ||
			want != "" && (got[0].Line != int64(len(lines)-1) || !strings.Contains(got[0].Reason, want)) {
			t.Errorf("%q warns %v (%v); want %q", strings.TrimPrefix(text, pastHead), got, err, want)
		}
	}
}
