package schema_test

import (
	"testing"

	"salvo/schema"
)

func TestARowMustPassEachPartOfAFilter(t *testing.T) {
	row := schema.Result{ID: 10, Name: "fit.07", Labels: []string{"a", "b"}, Host: "n1", Status: schema.Timeout, Final: true}
	for want, filters := range map[bool][]schema.Filter{
		true: {
			{IDs: []schema.Range{{First: 1, Last: 2}, {First: 10, Last: 10}}}, {Statuses: []schema.Status{schema.Lost, schema.Timeout}},
			{Failed: true}, {Causes: []string{"k"}}, {Labels: []string{"b", "c"}}, {Names: schema.Globs{"x", "fit.*"}}, {Hosts: []string{"n1"}},
		},
		false: {
			{IDs: []schema.Range{{First: 1, Last: 9}, {First: 11, Last: 20}}}, {Statuses: []schema.Status{schema.Failure}},
			{Labels: []string{"c"}}, {Names: schema.Globs{"fit", "["}}, {Names: schema.Globs{"fit.*"}, Hosts: []string{"n10"}},
		},
	} {
		for _, filter := range filters {
			if filter.Match(&row) != want || filter.IsZero() {
				t.Errorf("%+v: match is %v, zero is %v", filter, filter.Match(&row), filter.IsZero())
			}
		}
	}
	for _, row := range []schema.Result{{Status: schema.Success, Final: true}, {Status: schema.Failure}} {
		if (schema.Filter{Failed: true}).Match(&row) || !(schema.Filter{}).Match(&row) {
			t.Errorf("%s, final %v, must pass the zero filter and not count as failed", row.Status, row.Final)
		}
	}
}
