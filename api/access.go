package api

import (
	"bytes"
	"encoding/json"
	"errors"
)

// The values of Grant.Right. Each includes those before it.
const (
	RightRead  = "read"
	RightWrite = "write"
	RightAdmin = "admin"
)

// A Grant gives a right on a table or view, on a namespace and all below it, or with neither, on the whole catalog.
type Grant struct {
	Right     string `json:"right"`
	Namespace string `json:"namespace,omitempty"`
	Table     string `json:"table,omitempty"`
}

// UnmarshalJSON refuses an empty or misspelt name, which would otherwise widen the grant to the whole catalog.
func (g *Grant) UnmarshalJSON(text []byte) error {
	var given struct {
		Right            string
		Namespace, Table json.RawMessage
	}
	type plain Grant
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := errors.Join(decoder.Decode(&given), json.Unmarshal(text, (*plain)(g))); err != nil {
		return err
	}
	if (given.Namespace != nil || given.Table != nil) && g.Namespace+g.Table == "" {
		return errors.New("a grant's namespace or table is empty: leave both out to mean the whole catalog")
	}
	return nil
}

// A Principal is a person or program with rights.
type Principal struct {
	Name string `json:"name"`
	// Secret is in a request that chooses one, or else in the one answer that makes one up.
	Secret      string  `json:"secret,omitempty"`
	OIDCSubject string  `json:"oidc_subject,omitempty"` // the "sub" of the OIDC tokens that sign it in
	Grants      []Grant `json:"grants"`
}

// Storage says where tables' files are, for those who set engines up.
type Storage struct {
	Warehouse string `json:"warehouse"`
	S3        *S3    `json:"s3,omitempty"` // absent if every table lies in a folder
}

// S3 is how a store is reached.
type S3 struct {
	Endpoint         string `json:"endpoint,omitempty"` // absent for AWS
	Region           string `json:"region"`
	PathStyle        bool   `json:"path_style"`
	VendsCredentials bool   `json:"vends_credentials"`
}

// An Engine is a query engine, with what to paste into it to read from a server.
type Engine struct {
	Name     string `json:"name"`
	Settings string `json:"settings"`
}
