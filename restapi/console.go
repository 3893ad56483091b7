package restapi

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/internal/console"
	"github.com/frazildb/frazil/internal/engines"
	"github.com/frazildb/frazil/internal/fault"
)

// consoleRoutes are the console's files, which hold no data and so need no token, and what it asks beside tables.
func (s *service) consoleRoutes() []route {
	return []route{
		{http.MethodGet, "/", leadToConsole, nil, anyone, false},
		{http.MethodGet, "/ui", serveConsole, nil, anyone, false},
		{http.MethodGet, "/ui/*", serveConsole, nil, anyone, false},
		{http.MethodGet, "/api/v1/caller", describeCaller, []string{}, anyone, false},
		{http.MethodGet, "/api/v1/engines", s.listEngines, []string{"server"}, signedIn, false},
	}
}

func leadToConsole(w http.ResponseWriter, r *http.Request) error {
	http.Redirect(w, r, "/ui", http.StatusFound)
	return nil
}

func serveConsole(w http.ResponseWriter, r *http.Request) error {
	return console.Serve(w, r, chi.URLParam(r, "*"))
}

// describeCaller gives no name and no grant to a request without a valid token, which is how a client learns that it needs one.
func describeCaller(w http.ResponseWriter, r *http.Request) error {
	v := visitOf(r)
	if v.failure != nil && !errors.Is(v.failure, fault.Unauthorized) {
		return v.failure
	}
	w.Header().Set("Cache-Control", "no-store")
	return reply(w, http.StatusOK, api.Principal{Name: v.Name, Grants: v.Grants()})
}

// listEngines gives what "frazil connect" prints. An engine should have a principal of its own, so the caller's token is not in it.
func (s *service) listEngines(w http.ResponseWriter, r *http.Request) error {
	own := "http://" + r.Host
	if r.TLS != nil {
		own = "https://" + r.Host
	}
	server := engines.Server{URL: strings.TrimRight(cmp.Or(r.URL.Query().Get("server"), own), "/"), Storage: s.Storage.Describe()}
	if u, err := url.Parse(server.URL); err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return fault.Invalid.New("server must be the URL at which engines reach this server, such as %s, and not %q", own, server.URL)
	}
	if s.Auth.Enabled() {
		server.Token = "YOUR_PRINCIPAL:YOUR_SECRET"
	}
	var list []api.Engine
	for _, name := range engines.Names() {
		settings, err := engines.Settings(name, server)
		if err != nil {
			return fault.Invalid.New("%w", err)
		}
		list = append(list, api.Engine{Name: name, Settings: settings})
	}
	return reply(w, http.StatusOK, map[string]any{"engines": list})
}
