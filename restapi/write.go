package restapi

import (
	"net/http"

	"github.com/frazildb/frazil/internal/auth"
	"github.com/frazildb/frazil/internal/codec"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/table"
)

// writeRoutes are those that take rows.
func (s *service) writeRoutes() []route {
	return []route{
		{http.MethodPost, "/api/v1/tables/{table}/rows", s.on(s.writeRows), []string{"wait", "null", "delimiter", "timezone", "charset"}, onPath(auth.Write, auth.Table, tableIn), false},
	}
}

func (s *service) writeRows(w http.ResponseWriter, r *http.Request, t *table.Table) error {
	wait := r.URL.Query().Get("wait")
	if wait != "" && wait != "lake" {
		return fault.Invalid.New("wait must be lake, not %q", wait)
	}
	options, err := s.rowOptions(r)
	if err != nil {
		return err
	}
	body, err := openBody(w, r, s.tables.Limits.RequestBytes)
	if err != nil {
		return err
	}
	defer body.Close()
	result, err := t.Write(r.Context(), table.Write{
		Body: body, Decode: codec.Decode, Options: options, IdempotencyKey: r.Header.Get("Idempotency-Key"), WaitForLake: wait != "",
	})
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, result)
}
