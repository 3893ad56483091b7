package catalog

import (
	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/internal/ident"
)

// A Principal is what the catalog stores of a person or program. It is never changed.
type Principal struct {
	Name        string      `json:"name"`
	OIDCSubject string      `json:"oidc-subject,omitempty"`
	Secret      *Secret     `json:"secret,omitempty"`
	Grants      []api.Grant `json:"grants"`
}

// A Secret is the hash of one, and the key that signs the access tokens that it earns.
type Secret struct {
	Iterations int    `json:"pbkdf2-sha256-iterations"`
	Salt       []byte `json:"salt"`
	Hash       []byte `json:"hash"`
	TokenKey   []byte `json:"token-key"`
}

// Principals lists the principals by name.
func (c *Catalog) Principals() (all []*Principal, _ error) {
	err := scan(c, inPrincipals, nil, func(_ ident.Name, p *Principal) { all = append(all, p) })
	return all, err
}

// PutPrincipal stores a principal in place of any with its name.
func (c *Catalog) PutPrincipal(p *Principal) error { return c.apply(edit{inPrincipals, p.Name, p}) }

// DropPrincipal removes a principal.
func (c *Catalog) DropPrincipal(name string) error { return c.apply(edit{in: inPrincipals, key: name}) }
