//go:build console

package console_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"
)

var screenshots = flag.String("screenshots", "", "save pictures of every page in this folder, wide and narrow, light and dark")

// shoot saves four pictures of the page, if they are wanted, and requires that it fits each width.
func (p *page) shoot(name string) {
	p.t.Helper()
	if *screenshots == "" {
		return
	}
	require.NoError(p.t, os.MkdirAll(*screenshots, 0o750))
	p.gone(".loading")
	for _, screen := range []struct {
		name  string
		width int64
	}{{"narrow", 390}, {"wide", 1280}} {
		p.do(chromedp.EmulateViewport(screen.width, 800))
		for _, theme := range []string{"dark", "light"} {
			_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
				Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}},
			})
			require.NoError(p.t, err)
			picture, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100))
			require.NoError(p.t, err)
			require.NoError(p.t, os.WriteFile(filepath.Join(*screenshots, name+"-"+screen.name+"-"+theme+".png"), picture, 0o600))
		}
		if width := eval[int64](p, "document.documentElement.scrollWidth"); width > screen.width {
			p.t.Errorf("%s is %d pixels wide, on a screen of %d", name, width, screen.width)
		}
	}
}

func wantScreenshots(t *testing.T) {
	if *screenshots == "" {
		t.Skip("-screenshots names no folder")
	}
}

// shootTable takes each tab of a table.
func (p *page) shootTable(prefix, table, key string) {
	for _, tab := range tabs() {
		p.visit(tablePage(table, tab[0]+"?key="+key))
		p.see("main", tab[1])
		if tab[0] == "changes" {
			p.see("ins", "")
		}
		p.shoot(strings.TrimSuffix(prefix+"-table-"+tab[0], "-"))
	}
}

func TestScreenshotsOfTheDemo(t *testing.T) {
	wantScreenshots(t)
	s := server{Server: frazil.Start(t, "demo"), t: t}
	s.Await("Ctrl-C")
	p := s.open("/nodes")
	p.polls(35) // for charts and a timeline with something in them
	p.shoot("demo-nodes")
	p.visit("/create")
	p.click("summary", "")
	p.shoot("demo-create")
	p.visit("/tables")
	p.shoot("demo-tables")
	p.shootTable("demo", "shop.orders", "1001")
	p.visit("/")
	p.shoot("demo-overview")
	p.press("?")
	p.shoot("demo-keys")
	p.visit(tablePage("shop.orders", "lookup?list=1"))
	p.see("td", "")
	p.shoot("demo-rows")
	p.click("button", "Drop")
	p.shoot("demo-drop")
	p.press(kb.Escape)
	p.click("button", "Upload")
	p.choose("orders.csv", "id,status,total\n1,placed,19.90\n2,placed,free\n")
	p.excuse("status of 400", "net::ERR_")
	p.click("dialog button", "Upload")
	p.see("dialog .place", "")
	p.shoot("demo-upload")
	p.visit("/")
	s.Kill()
	p.see("#connection p", "")
	p.shoot("demo-lost")
}

func TestScreenshotsOf500Tables(t *testing.T) {
	wantScreenshots(t)
	s := serveWithToken(t)
	p := s.open("/")
	p.see("#token", "")
	p.shoot("empty-sign-in")
	p.fill("#token", adminToken+kb.Enter)
	p.see(".empty", "")
	p.shoot("empty-overview")

	namespaces := []string{"billing", "crm", "iot.fleet", "iot.plants", "logistics", "marketing", "shop", "shop.eu", "shop.us", "web"}
	nouns := []string{"accounts", "events", "invoices", "orders", "readings", "sessions", "customer_lifetime_value_by_acquisition_channel"}
	var names []string
	for i := range 499 {
		names = append(names, fmt.Sprintf("%s.%s_%d", namespaces[i%len(namespaces)], nouns[i%len(nouns)], i))
		s.create(names[i])
	}
	s.createPlain("web", "archive", "recent", "SELECT id, tags\nFROM web.archive\nWHERE id > 1000")
	const trips = "logistics.trips"
	s.call("POST", "/api/v1/tables", `{"name": "`+trips+`", "primary_key": ["depot", "trip"], "buckets": 8, "partition_by": ["day(at)"], "indexes": ["driver"],
		"merge": "partial", "properties": {"owner": "dispatch", "frazil.changelog.retention": "72h"},
		"columns": [{"name": "depot", "type": "string", "doc": "Where the trip starts"}, {"name": "trip", "type": "long"}, {"name": "driver", "type": "string"},
		{"name": "km", "type": "double"}, {"name": "at", "type": "timestamptz"}, {"name": "stops", "type": {"type": "list", "element": "string"}}]}`)
	var rows strings.Builder
	for i := range 6000 {
		fmt.Fprintf(&rows, `{"depot": "depot-%d", "trip": %d, "driver": "driver-%d", "km": %d.5, "at": "2026-03-%dT08:00:00Z", "stops": ["Ghent", "Lille"]}`+"\n",
			max(0, i%40-20), i, i%70, i%300, 20+i%3)
	}
	s.call("POST", tablePath(trips)+"/rows?on_error=skip&wait=lake", rows.String()+`{"depot": "depot-1", "trip": 1, "km": "far"}`+"\n"+`{"trip": 2}`)
	s.write(trips, `{"depot": "depot-0", "trip": 1, "km": 12.25} {"depot": "depot-0", "trip": 2, "driver": null} {"_op": "delete", "depot": "depot-0", "trip": 3}`)
	for _, name := range names[20:23] {
		s.call("POST", tablePath(name)+"/pause", "")
	}
	for i, name := range names[:12] {
		for id := range 10 * (i + 1) {
			s.write(name, fmt.Sprintf(`{"id": %d, "note": "hello"}`, id))
		}
	}
	p.see(".verdict", "Data is flowing")
	p.see("a", "All 500")
	p.shoot("many-overview")
	for _, shot := range [][3]string{
		{"tables", "/tables", "of 502"}, {"search", "/tables?namespace=shop&q=orders&sort=rows", "orders_"}, {"nodes", "/nodes", "Buckets"},
		{"plain", "/iceberg/web.archive", "Columns"}, {"view", "/views/web.recent", "SELECT"}, {"paused", tablePage(names[20], ""), "Resume"}, {"not-found", "/nowhere", "Not found"},
	} {
		p.visit(shot[1])
		p.see("main", shot[2])
		p.shoot("many-" + shot[0])
	}
	s.open(tablePage(trips, "changes")).fill("#token", adminToken+kb.Enter) // a consumer to show
	s.write(trips, `{"depot": "depot-0", "trip": 1, "km": 14}`)
	p.shootTable("many", trips, "depot-0&key=1")

	s.call("POST", "/api/v1/principals", `{"name": "ann", "secret": "anns-very-own-secret", "grants": [{"right": "read", "namespace": "logistics"}]}`)
	reader := s.open(tablePage(trips, "lookup?key=depot-3"))
	reader.fill("#token", "ann:anns-very-own-secret"+kb.Enter)
	reader.click("button", "Flush")
	reader.see("td", "depot-3")
	reader.shoot("many-reader")
}
