package broker

import (
	"bufio"
	"fmt"
	"strings"
	"testing"
	"time"
)

// A connection within the process has no buffer, so a write to it waits for as long as the process is suspended.
func TestAWriteThatWaitsCostsNoConnectionAndHoldsUpNoStop(t *testing.T) {
	config := testConfig(t)
	config.Timeout, config.Listen = 10*time.Millisecond, "127.0.0.1"
	var access Access
	e, err := embed(config, &access)
	must(t, err)
	slow, err := e.InProcessConn()
	must(t, err)
	defer slow.Close()
	time.Sleep(10 * config.Timeout) // the suspension
	if line, err := bufio.NewReader(slow).ReadString('\n'); !strings.HasPrefix(line, "INFO ") {
		t.Errorf("got %q, %v", line, err)
	}

	_, err = fmt.Fprintf(slow, "CONNECT {\"auth_token\":%q}\r\nPING\r\n", access.Secret)
	must(t, err)
	_, err = slow.Read(make([]byte, 1)) // the rest of the answer is never read
	must(t, err)
	e.stop()
}
