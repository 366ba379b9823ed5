package schema_test

import (
	"bytes"
	"encoding"
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"salvo/internal/store/tasklog/logtest"
	"salvo/schema"
)

func TestMain(m *testing.M) { logtest.Main(m) }

// record is a pointer to an assignment or to a report.
type record[T any] interface {
	*T
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

// leaves returns the plain fields below v, and gives each list that many items
// first. It finds them by reflection, so that a field which the codec's
// hand-written lists lack fails these tests.
func leaves(v reflect.Value, items func() int) (found []reflect.Value) {
	switch {
	case v.Type() == reflect.TypeFor[time.Time](), v.Type() == reflect.TypeFor[[]byte]():
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			found = append(found, leaves(v.Field(i), items)...)
		}
		return found
	case v.Kind() == reflect.Slice && v.Type() != reflect.TypeFor[[]string]():
		for range items() {
			v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
		}
		for i := range v.Len() {
			found = append(found, leaves(v.Index(i), items)...)
		}
		return found
	}
	return []reflect.Value{v}
}

// set gives a leaf a value made from n and text.
func set(leaf reflect.Value, n int64, text string) {
	switch field := leaf.Addr().Interface().(type) {
	case *time.Time:
		*field = time.UnixMicro(n)
	case *[]byte:
		*field = []byte(text)
	case *[]string:
		*field = []string{text, ""}
	case *bool:
		*field = true
	default:
		if leaf.Kind() == reflect.String {
			leaf.SetString(text)
		} else {
			leaf.Set(reflect.ValueOf(n).Convert(leaf.Type()))
		}
	}
}

func draw[T any](t *rapid.T) *T {
	value := new(T)
	texts := rapid.OneOf(rapid.SampledFrom([]string{"", "a", "b", "\x00\xff\n"}), rapid.String())
	for _, leaf := range leaves(reflect.ValueOf(value).Elem(), func() int { return rapid.IntRange(0, 3).Draw(t, "items") }) {
		if rapid.Bool().Draw(t, "set") {
			set(leaf, rapid.Int64().Draw(t, "number"), texts.Draw(t, "text"))
		}
	}
	return value
}

func roundTrip[T any, R record[T]](t rapid.TB, sent R) []byte {
	t.Helper()
	data, err := sent.MarshalBinary()
	got := R(new(T))
	if err = errors.Join(err, got.UnmarshalBinary(data)); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(sent, got); diff != "" {
		t.Fatalf("-sent +got:\n%s", diff)
	}
	return data
}

func TestAssignmentCodec(t *testing.T) { testCodec[schema.Assignment](t) }
func TestReportCodec(t *testing.T)     { testCodec[schema.Report](t) }

func testCodec[T any, R record[T]](t *testing.T) {
	t.Run("each field alone survives", func(t *testing.T) {
		value := new(T)
		for _, leaf := range leaves(reflect.ValueOf(value).Elem(), func() int { return 2 }) {
			set(leaf, 7, "text")
			roundTrip(t, R(value))
			leaf.SetZero()
		}
	})
	t.Run("any record survives, and no part of one passes for it", rapid.MakeCheck(func(t *rapid.T) {
		data := roundTrip(t, R(draw[T](t)))
		for size := range data {
			if R(new(T)).UnmarshalBinary(data[:size]) == nil {
				t.Fatalf("%d of %d bytes were taken for a record", size, len(data))
			}
		}
	}))
	t.Run("damage gives an error or a sound record", rapid.MakeCheck(func(t *rapid.T) {
		data := roundTrip(t, R(draw[T](t)))
		data[rapid.IntRange(0, len(data)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "byte")
		if got := R(new(T)); got.UnmarshalBinary(data) == nil {
			roundTrip(t, got)
		}
	}))
	t.Run("another version is refused", func(t *testing.T) {
		data := roundTrip(t, R(new(T)))
		data[0]++
		if err := R(new(T)).UnmarshalBinary(data); !errors.Is(err, schema.ErrVersion) {
			t.Errorf("got %v", err)
		}
	})
}

func TestADraftIsSentAsItsReport(t *testing.T) {
	var draft schema.Draft
	rapid.Check(t, func(t *rapid.T) {
		report := draw[schema.Report](t)
		draft.Reset()
		draft.Report, draft.Attempts = *report, nil
		for _, a := range report.Attempts {
			draft.Add(a.Ref, &a.Result, a.Output)
		}
		if got, err := draft.MarshalBinary(); err != nil || !bytes.Equal(got, roundTrip(t, report)) {
			t.Fatalf("got %q, error %v", got, err)
		}
	})
}

// Numbers that version 2 gives as differences stand whole in version 1.
func TestEachResultOfVersion1StandsAlone(t *testing.T) {
	const attempt = "\x09\x01\x03\x04\x01\xc2\xff\xc2\x05\x00\x00\x00\x00\x02\xa2ls\xa0\xc2\x00\x00\xc2\xc0"
	var got schema.Report
	if err := got.UnmarshalBinary([]byte("\x01\x02" + attempt + attempt + "\x00\x00\xa0\xc2")); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(got.Attempts[0], got.Attempts[1]); diff != "" {
		t.Errorf("-first +second:\n%s", diff)
	}
}

// A store outlives the release that wrote it, so the bytes of a report may change
// only with the version that leads them, and those of old versions stay readable.
func TestReportsOfEveryVersionAreRead(t *testing.T) {
	one := schema.Result{ID: 3, Line: 4, Attempt: 1, Status: schema.Lost, Exit: schema.NoExit, Host: "n", Start: time.UnixMicro(5), Cores: 2, Command: "ls"}
	two := one
	two.GPUs, two.StdoutSum = "2", schema.ChecksumOf(7)
	const start, end = "\x01\x09\x00\x03\x04\x01\xc3\xa4lost\xff\xc3\xa1n\x05\x00\x00\x00\x00\x02\xa2ls\xa0\xc2\x00\x00", "\xc2\xc0\x00\x00\xa0\xc2"
	for data, result := range map[string]schema.Result{
		"\x01" + start + end: one,
		"\x02\x01\x09\x00\x03\x04\x05\x00\x00\x00\x00\xa2ls\xc3\x01\xa4lost\xff\xa1n\x02\xa12\x00" +
			"\xc3\xa0\x00\xcf\x00\x00\x00\x01\x00\x00\x00\x07\x00\xc2" + end + "\xa0\x00": two,
	} {
		var got schema.Report
		if err := got.UnmarshalBinary([]byte(data)); err != nil {
			t.Fatalf("version %d: %v", data[0], err)
		}
		want := schema.Report{Attempts: []schema.Attempt{{Ref: schema.Ref{Assignment: 9}, Result: result}}}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("version %d: -want +got:\n%s", data[0], diff)
		}
	}
}

func TestAListCannotClaimMoreItemsThanBytes(t *testing.T) {
	for _, size := range []string{"\xce\x7f\xff\xff\xff", "\xff"} {
		var a schema.Assignment
		if err := a.UnmarshalBinary([]byte("\x02\x09\x01" + size)); err == nil || a.Tasks != nil {
			t.Errorf("size %q: %d tasks, error %v", size, len(a.Tasks), err)
		}
	}
}
