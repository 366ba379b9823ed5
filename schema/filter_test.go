package schema_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/vmihailenco/msgpack/v5"

	"salvo/schema"
)

func TestStoredNamesReadInBothFormats(t *testing.T) {
	type format1 struct{ Name string }
	for _, test := range []struct {
		stored any
		want   schema.Globs
	}{
		{format1{}, nil},
		{format1{"a,b*"}, schema.Globs{"a,b*"}},
		{schema.Filter{}, nil},
		{schema.Filter{Names: schema.Globs{"a", "b"}}, schema.Globs{"a", "b"}},
	} {
		data, err := msgpack.Marshal(test.stored)
		var got schema.Filter
		if err = errors.Join(err, msgpack.Unmarshal(data, &got)); err != nil || !slices.Equal(got.Names, test.want) {
			t.Errorf("%+v read as %q (%v), want %q", test.stored, got.Names, err, test.want)
		}
	}
}
