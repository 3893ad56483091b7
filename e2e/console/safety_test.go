//go:build console

package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/internal/ident"
)

func TestHTMLStaysText(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x onerror="alert('1')">`
	const namespace = "<b>a.b/c?#%</b>"
	name := ident.Name{namespace, markup + " ../+é"}.String()
	s := serve(t)
	s.call("POST", "/api/v1/tables", fmt.Sprintf(`{"name": %q, "primary_key": ["<i>k</i>"], "partition_by": ["__proto__"], "properties": {%[2]q: %[2]q},
		"columns": [{"name": "<i>k</i>", "type": "string", "doc": %[2]q}, {"name": "__proto__", "type": "string"}, {"name": "n", "type": "int"}]}`, name, markup))
	s.call("POST", tablePath(name)+"/rows?on_error=skip&wait=lake", fmt.Sprintf(`{"<i>k</i>": %[1]q, "__proto__": "<b>p</b>"}
		{"<i>k</i>": "bad", "n": %[1]q}`, markup+"&key=+"))
	s.createPlain(namespace, markup, "<i>view</i>", markup)

	p := s.open("/")
	noMarkup := func() {
		t.Helper()
		require.Zero(t, eval[int](p, `document.querySelectorAll("main img, dialog img, b, i, [onerror]").length`), p.address())
	}
	p.see("a.name", name)
	noMarkup()
	p.click("nav a", "Tables")
	p.click(".namespaces a", namespace)
	p.see("a.name", "<i>view</i>")
	noMarkup()
	p.click("a.name", name)
	p.see("h1", name)
	require.Equal(t, name+" · Frazil", eval[string](p, "document.title"))
	shows := map[string]string{"changes": markup, "schema": markup, "storage": "<b>p</b>", "rejected": "<img src=x"}
	for _, tab := range tabs() {
		p.visit(tablePage(name, tab[0]))
		p.see("main", tab[1])
		if text := shows[tab[0]]; text != "" {
			p.see("td", text)
		}
		noMarkup()
	}
	p.visit(tablePage(name, "changes"))
	p.click("td a", markup)
	p.see(".row", "<b>p</b>")
	noMarkup()
	p.visit("/views/" + url.PathEscape(ident.Name{namespace, "<i>view</i>"}.String()))
	p.see("pre", markup)
	noMarkup()
	p.visit("/iceberg/" + url.PathEscape(ident.Name{namespace, markup}.String()))
	p.click("button", "Drop")
	p.see("dialog", "<img src=x")
	noMarkup()
	p.excuse("status of 404")
	p.visit(tablePage("a.<b>missing</b>", ""))
	p.see(".notice.error", "<b>missing</b>")
	noMarkup()
}

func TestThePolicyHolds(t *testing.T) {
	t.Parallel()
	s := serve(t)
	_, header, _ := s.try("GET", "/ui", "", nil)
	policy := header.Get("Content-Security-Policy")
	for _, rule := range []string{"default-src 'none'", "script-src 'self';", "style-src 'self';", "frame-ancestors 'none'"} {
		require.Contains(t, policy, rule)
	}
	status, _, _ := s.try("GET", "/ui", "", http.Header{"If-None-Match": {header.Get("ETag")}})
	require.Equal(t, http.StatusNotModified, status)
	for _, path := range []string{"/ui/missing.js", "/ui/lib", "/ui/../console.go"} {
		status, _, _ = s.try("GET", path, "", nil)
		require.Equal(t, http.StatusNotFound, status, path)
	}
	for _, path := range []string{"/ui", "/api/v1/caller"} {
		status, _, _ = s.try("GET", path, "", http.Header{"Origin": {"http://another.example"}})
		require.Equal(t, http.StatusForbidden, status, path)
	}

	// This also shows that a breach would fail the other tests.
	p := s.open("/")
	p.see(".verdict", "")
	p.excuse("TrustedHTML")
	require.Equal(t, "TypeError", eval[string](p, `(() => { try { document.body.innerHTML = "<b>"; return "" } catch (e) { return e.name } })()`))
	p.wait("the breach to be logged", func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return len(p.problems) > 0
	})
}

func TestSignInAndGrants(t *testing.T) {
	t.Parallel()
	const secret = "anns-very-own-secret"
	s := serveWithToken(t)
	for _, name := range []string{"shop.orders", "work.notes", "hr.salaries"} {
		s.create(name)
	}
	s.call("POST", "/api/v1/principals", `{"name": "ann", "secret": "`+secret+`",
		"grants": [{"right": "read", "table": "shop.orders"}, {"right": "write", "namespace": "work"}]}`)

	p := s.open(tablePage("shop.orders", "connect"))
	for _, wrong := range []string{"ann:wrong", "ключ"} {
		p.fill("#token", wrong+kb.Enter)
		p.see("form:not([aria-busy]) .notice.error", "This token is wrong")
	}
	p.fill("#token", "ann:"+secret+kb.Enter)
	p.see(".caller", "ann")
	p.see("pre", "YOUR_PRINCIPAL:YOUR_SECRET") // the link has outlived the sign-in
	p.click("button[aria-disabled]", "Flush")
	p.see("#toasts", "ann needs the right write on shop.orders")

	p.visit(tablePage("work.notes", ""))
	p.click("button[aria-disabled]", "Drop")
	p.see("#toasts", "ann needs the right admin on work.notes")
	p.click("button", "Upload")
	p.choose("notes.json", `{"id": 1, "note": "from ann"}`)
	p.click("dialog button", "Upload")
	p.click("dialog a", "See the changes")
	p.see("tr.insert", "from ann")

	p.excuse("status of 403")
	p.visit(tablePage("hr.salaries", ""))
	p.see(".notice.error", "ann needs the right read")
	p.visit("/tables")
	p.do(chromedp.Reload())
	p.see("a.name", "work.notes")
	require.False(t, p.has("main", "salaries"))

	p.excuse("status of 401")
	s.call("DELETE", "/api/v1/principals/ann", "")
	p.see(".signin", "no longer valid")
	p.fill("#token", adminToken+kb.Enter)
	p.see("a.name", "hr.salaries")
	p.click("button.leave", "")
	p.see("h1", "Sign in")
	require.Empty(t, eval[string](p, `Object.values(sessionStorage).join("") + Object.values(localStorage).join("") + document.cookie`))
	for _, token := range []string{secret, adminToken} {
		inURLs, _ := p.requests(token)
		require.Zero(t, inURLs)
		require.NotContains(t, p.address(), token)
	}
}
