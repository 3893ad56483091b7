package restapi

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/frazildb/frazil/internal/auth"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/ident"
	"github.com/frazildb/frazil/internal/table"
)

// A rule says who may use a route. Every route has one; a handler may ask for more, by what is in the body.
type rule func(*http.Request) error

// A visit is who makes a request, and what the log is to say of it.
type visit struct {
	auth.Caller
	failure error // of authentication
	audit   []any
	id      string
	began   time.Time
	answer  answer
}

type visitKey struct{}

func visitOf(r *http.Request) *visit { return r.Context().Value(visitKey{}).(*visit) }

// note adds to the request's audit line.
func note(r *http.Request, key string, value any) {
	v := visitOf(r)
	v.audit = append(v.audit, key, value)
}

func anyone(*http.Request) error { return nil }

// signedIn is for routes that show each caller only its own part, or that find their scope in the body.
func signedIn(r *http.Request) error { return visitOf(r).failure }

// need is the check that every other rule, and every handler, comes down to.
func need(r *http.Request, right auth.Right, scope auth.Scope) error {
	if err := signedIn(r); err != nil {
		return err
	}
	return visitOf(r).Need(right, scope)
}

// onPath needs a right on the scope of the name that a route's path holds.
func onPath(right auth.Right, scope func(ident.Name) auth.Scope, parse func(*http.Request) (ident.Name, error)) rule {
	return func(r *http.Request) error {
		if err := signedIn(r); err != nil {
			return err
		}
		name, err := parse(r)
		if err != nil {
			return err
		}
		return need(r, right, scope(name))
	}
}

func catalogAdmin(r *http.Request) error { return need(r, auth.Admin, auth.Catalog()) }

func catalogReader(r *http.Request) error { return need(r, auth.Read, auth.Catalog()) }

// bearer gives the request's token. A user and password stand for "user:password".
func bearer(r *http.Request) string {
	if name, secret, basic := r.BasicAuth(); basic {
		return name + ":" + secret
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// beginVisit gives a request its visit and its id.
func beginVisit(w http.ResponseWriter, r *http.Request) (http.ResponseWriter, *http.Request) {
	v := &visit{id: requestID(r), began: time.Now(), answer: answer{ResponseWriter: w}}
	w.Header().Set(requestIDHeader, v.id)
	return &v.answer, r.WithContext(context.WithValue(r.Context(), visitKey{}, v))
}

// admit finds out who is calling, and applies a route's rule.
func (s *service) admit(r *http.Request, rule rule) error {
	v := visitOf(r)
	v.Caller, v.failure = s.Auth.Authenticate(r.Context(), bearer(r))
	if !s.Auth.Enabled() {
		if err := s.checkOrigin(r); err != nil {
			return err
		}
	}
	return rule(r)
}

// checkOrigin keeps web pages away from a server that has no token to do so. A page of another origin gives itself away
// by Origin. One that has pointed its own name at this address counts as the same origin, but must send that name as Host.
func (s *service) checkOrigin(r *http.Request) error {
	host := strings.TrimSuffix((&url.URL{Host: r.Host}).Hostname(), ".")
	named := func(allowed string) bool { return strings.EqualFold(host, allowed) }
	if net.ParseIP(host) == nil && !named("localhost") && !slices.ContainsFunc(s.Hosts, named) {
		return fault.Forbidden.New("a server without a token answers only to an IP address or localhost, and not to %q: start it with --token-file or --allow-host", host)
	}
	if origin := r.Header.Get("Origin"); origin != "" {
		if u, err := url.Parse(origin); err != nil || !strings.EqualFold(u.Host, r.Host) {
			return fault.Forbidden.New("a server without a token does not answer a page of another origin, and this one is %q", origin)
		}
	}
	return nil
}

// whileAllowed ends an endless answer, through cancel, soon after its token or its grant does.
func (s *service) whileAllowed(ctx context.Context, cancel func(error), r *http.Request, followed *table.Table) {
	name := followed.Name()
	for token := bearer(r); s.Auth.Enabled(); {
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return
		}
		scope := auth.Table(followed.Name()) // a grant does not follow a rename
		caller, err := s.Auth.Authenticate(ctx, token)
		if err == nil && !caller.May(auth.Read, scope) { // whose new name the caller is not to learn
			err = fault.Forbidden.New("%s needs the right read on the table %s, and has lost it by a revocation or a rename", caller.Name, name)
		}
		if err != nil {
			cancel(err)
			return
		}
	}
}

// audit logs a request that changes metadata or rights, whatever came of it, and any that lacked a grant.
func (s *service) audit(r *http.Request, route route, err error) {
	status := "ok"
	if err != nil {
		status = describeError(err).Error.Type
	}
	v := visitOf(r)
	if (route.audited && v.Name != "") || status == forbiddenType {
		s.tables.Logger.Info("audit", about(r, append([]any{"result", status}, v.audit...)...)...)
	}
}
