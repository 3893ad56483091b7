package engines

import "strconv"

func starrocks(s Server) string {
	var p properties
	p.set("type", "iceberg")
	p.set("iceberg.catalog.type", "rest")
	p.set("iceberg.catalog.uri", s.URL)
	if s.Token != "" {
		p.set("iceberg.catalog.security", "oauth2")
		p.set("iceberg.catalog.oauth2."+s.tokenKind(), s.Token)
	}
	if s.hasCredential() {
		p.set("iceberg.catalog.oauth2.server-uri", s.tokenURL())
		p.set("iceberg.catalog.token-refresh-enabled", "true") // not every version has it on
	}
	if s.S3 != nil {
		p.set("iceberg.catalog.vended-credentials-enabled", strconv.FormatBool(s.S3.VendsCredentials))
		// The front end takes vended keys, and yet reads the store's address only from these.
		p.set("aws.s3.endpoint", s.S3.Endpoint)
		p.set("aws.s3.region", s.S3.Region)
		p.set("aws.s3.enable_path_style_access", strconv.FormatBool(s.S3.PathStyle))
		if !s.S3.VendsCredentials {
			p.set("aws.s3.access_key", accessKey)
			p.set("aws.s3.secret_key", secretKey)
		}
	}
	p.set("enable_iceberg_metadata_cache", "false")
	return "-- Checked against StarRocks' source, not run. StarRocks reads format version 2 only.\n" + s.folderNote("--") + s.keysNote() +
		"CREATE EXTERNAL CATALOG frazil PROPERTIES (\n" + p.join("  '%s' = %s", escapedString, ",\n") + "\n);\n"
}
