package restapi

import (
	"context"
	"net/http"
	"net/http/pprof"
	profiles "runtime/pprof"

	"github.com/go-chi/chi/v5"

	"github.com/frazildb/frazil/internal/fault"
)

// profile serves Go's profiles. It leaves out the command line, which may hold the admin's token.
// One that takes time ends early when the server stops.
func (s *service) profile(w http.ResponseWriter, r *http.Request) error {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(s.draining, cancel)()
	r = r.WithContext(ctx)
	switch name := chi.URLParam(r, "profile"); {
	case name == "profile":
		pprof.Profile(w, r)
	case name == "trace":
		pprof.Trace(w, r)
	case profiles.Lookup(name) != nil:
		pprof.Handler(name).ServeHTTP(w, r)
	default:
		return fault.NotFound.New("there is no profile %q: ask for profile (the CPU's), heap, allocs, goroutine or trace", name)
	}
	return nil
}
