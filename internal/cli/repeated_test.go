package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestRepeatedListsAddUpAndAreStoredWithoutLogins(t *testing.T) {
	flags := pflag.NewFlagSet("run", pflag.ContinueOnError)
	new(runFlags).register(flags)
	if err := flags.Parse(strings.Fields("--hosts x --hosts= --hosts a:2 --hosts b,c --nats u:p@one --nats tls://token@two")); err != nil {
		t.Fatal(err)
	}
	stored := storedFlags(flags)
	if got := fmt.Sprint(stored["hosts"], stored["nats"]); got != "[a:2,b,c] [one,tls://two]" {
		t.Errorf("stored %s", got)
	}
}
