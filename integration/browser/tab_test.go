//go:build browser

package browser

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// tab is a page in the browser. An exception, an alert or a breach of the
// page's policy fails the test.
type tab struct {
	t   *testing.T
	ctx context.Context

	mu       sync.Mutex
	requests []string
	faults   []string
}

func open(t *testing.T, url string) *tab {
	t.Helper()
	// In a window of its own it counts as visible, whatever other tests open.
	ctx, closeTab := chromedp.NewContext(browser, chromedp.WithNewWindow(true))
	p := &tab{t: t, ctx: ctx}
	t.Cleanup(func() {
		closeTab()
		p.mu.Lock()
		defer p.mu.Unlock()
		for _, fault := range p.faults {
			t.Error("in the page: ", fault)
		}
	})
	if err := chromedp.Listen(ctx, p.note); err != nil {
		t.Fatal(err)
	}
	p.do(chromedp.Navigate(url))
	return p
}

func (p *tab) note(event any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		if !strings.HasPrefix(e.Request.URL, "data:") {
			p.requests = append(p.requests, e.Request.URL)
		}
	case *runtime.EventExceptionThrown:
		p.faults = append(p.faults, e.ExceptionDetails.Exception.Description)
	case *page.EventJavascriptDialogOpening:
		p.faults = append(p.faults, "an alert: "+e.Message)
	case *log.EventEntryAdded:
		if e.Entry.Source == "security" || e.Entry.Source == "rendering" && e.Entry.Level == "error" {
			p.faults = append(p.faults, e.Entry.Text)
		}
	}
}

func (p *tab) requested() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

func (p *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		p.t.Fatal(err)
	}
}

func evaluate[T any](p *tab, script string, args ...any) T {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[T](fmt.Sprintf(script, args...), chromedp.EvalAwaitPromise))
	if err != nil {
		p.t.Fatal(err)
	}
	return value
}

// texts returns the text of each visible element that selector finds.
func (p *tab) texts(selector string) []string {
	p.t.Helper()
	return evaluate[[]string](p, `[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.textContent)`, selector)
}

// shows waits until an element that selector finds holds text.
func (p *tab) shows(selector, text string) {
	p.t.Helper()
	eventually(p.t, func() error {
		if got := p.texts(selector); !slices.ContainsFunc(got, func(s string) bool { return strings.Contains(s, text) }) {
			return fmt.Errorf("%s shows %q, not %q", selector, got, text)
		}
		return nil
	})
}

// showsOnly waits until selector finds just these texts.
func (p *tab) showsOnly(selector string, texts ...string) {
	p.t.Helper()
	eventually(p.t, func() error {
		if got := p.texts(selector); !slices.Equal(got, texts) {
			return fmt.Errorf("%s shows %q, not %q", selector, got, texts)
		}
		return nil
	})
}

func (p *tab) lists(ids ...string) {
	p.t.Helper()
	p.showsOnly("#rows .id", ids...)
}

// click uses the mouse, and so fails for a button that something covers.
func (p *tab) click(selector string) {
	p.t.Helper()
	p.shows(selector, "")
	p.do(chromedp.Click(chromedp.CSS(selector)))
}

func (p *tab) press(keys string) {
	p.t.Helper()
	p.do(chromedp.KeyEvent(keys))
}

// search goes to the search box by its shortcut, and types.
func (p *tab) search(keys string) {
	p.t.Helper()
	p.holds("document.activeElement.blur() === undefined")
	// press sends the character apart from the key, so that the page could not withhold it.
	slash := input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeKeyDown, Key: "/", Text: "/"}
	if _, err := chromedp.Call(p.ctx, input.DispatchKeyEvent, slash); err != nil {
		p.t.Fatal(err)
	}
	p.press(keys)
}

// openTask opens a task that the table lists.
func (p *tab) openTask(id int) {
	p.t.Helper()
	p.click(fmt.Sprintf(`#rows [aria-label="Open task %d"]`, id))
	p.showsOnly("#detail-title", fmt.Sprint("Task ", id))
}

func (p *tab) fitsAPhone() {
	p.t.Helper()
	p.do(chromedp.EmulateViewport(360, 700))
	eventually(p.t, func() error {
		if over := evaluate[int](p, `document.documentElement.scrollWidth - document.documentElement.clientWidth`); over > 0 {
			return fmt.Errorf("the page is %d pixels too wide for a phone", over)
		}
		return nil
	})
}

var pictures = flag.String("pictures", "", "save screenshots, wide and narrow, in this `folder`")

// picture saves the page for a person to look at, if the tests were asked to.
func (p *tab) picture(name string) {
	p.t.Helper()
	if *pictures == "" {
		return
	}
	for _, width := range []int64{390, 1280} {
		p.do(chromedp.EmulateViewport(width, 900))
		evaluate[bool](p, `new Promise(drawn => requestAnimationFrame(() => requestAnimationFrame(() => drawn(true))))`)
		image, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100))
		if err == nil {
			err = os.WriteFile(filepath.Join(*pictures, fmt.Sprintf("%s-%d.png", name, width)), image, 0o644)
		}
		if err != nil {
			p.t.Fatal(err)
		}
	}
}

// doubleClick clicks twice on one spot, and between the two waits until the first has had its effect.
func (p *tab) doubleClick(selector string, effect func()) {
	p.t.Helper()
	p.shows(selector, "")
	at := evaluate[[]float64](p, `(e => {
		e.scrollIntoView({block: "nearest"});
		const box = e.getBoundingClientRect();
		return [box.x + box.width / 2, box.y + box.height / 2];
	})(document.querySelector(%q))`, selector)
	p.do(chromedp.MouseClickXY(at[0], at[1]))
	effect()
	p.do(chromedp.MouseClickXY(at[0], at[1], chromedp.ClickCount(2)))
}

// holds waits until an expression is true in the page.
func (p *tab) holds(expression string) {
	p.t.Helper()
	eventually(p.t, func() error {
		if !evaluate[bool](p, "%s", expression) {
			return fmt.Errorf("it is not so that %s", expression)
		}
		return nil
	})
}
