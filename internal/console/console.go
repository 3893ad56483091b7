// Package console holds the web console: ES modules and style sheets that a browser runs as they are, on the public API.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"time"

	"github.com/frazildb/frazil/internal/fault"
)

//go:embed web
var files embed.FS

// policy lets the page reach only this server, and has the browser refuse to make markup or script out of any text.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Serve answers with one of the console's files. The empty name is its page.
func Serve(w http.ResponseWriter, r *http.Request, name string) error {
	if name == "" {
		name = "index.html"
	}
	content, err := files.ReadFile("web/" + name)
	if err != nil {
		return fault.NotFound.New("the console has no file %q: its page is /ui", name)
	}
	header := w.Header()
	header.Set("Content-Type", mediaType(name))
	header.Set("Content-Security-Policy", policy)
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	// Modules of two releases must not meet, so the browser asks each time whether its copy is current.
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	return nil
}

// mediaType does not ask the system, where a wrong type for .js would keep every module from loading.
func mediaType(name string) string {
	return map[string]string{
		".html": "text/html; charset=utf-8",
		".js":   "text/javascript; charset=utf-8",
		".css":  "text/css; charset=utf-8",
		".svg":  "image/svg+xml",
	}[path.Ext(name)]
}
