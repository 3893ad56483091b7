package engines

import "strconv"

func doris(s Server) string {
	var p properties
	p.set("type", "iceberg")
	p.set("iceberg.catalog.type", "rest")
	p.set("iceberg.rest.uri", s.URL)
	if s.Token != "" {
		p.set("iceberg.rest.security.type", "oauth2")
		p.set("iceberg.rest.oauth2."+s.tokenKind(), s.Token)
	}
	if s.hasCredential() {
		p.set("iceberg.rest.oauth2.server-uri", s.tokenURL())
		p.set("iceberg.rest.oauth2.token-refresh-enabled", "true") // not every version has it on
	}
	if s.S3 != nil {
		p.set("iceberg.rest.vended-credentials-enabled", strconv.FormatBool(s.S3.VendsCredentials))
		p.set("s3.endpoint", s.S3.Endpoint)
		p.set("s3.region", s.S3.Region)
		p.set("use_path_style", strconv.FormatBool(s.S3.PathStyle))
		if !s.S3.VendsCredentials {
			p.set("s3.access_key", accessKey)
			p.set("s3.secret_key", secretKey)
		}
	}
	p.set("meta.cache.iceberg.table.ttl-second", "0")
	return `-- Checked against Doris' source, not run.
-- For Doris 4.1. In 4.0.3 and later 4.0, the last property is iceberg.table.meta.cache.ttl-second.
` + s.folderNote("--") + s.keysNote() + "CREATE CATALOG frazil PROPERTIES (\n" + p.join("  '%s' = %s", escapedString, ",\n") + "\n);\n"
}
