// Package openapi embeds the OpenAPI document of Frazil's HTTP API.
package openapi

import _ "embed"

//go:embed openapi.yaml
var document string

// Document gives the document, in YAML.
func Document() []byte { return []byte(document) }
