package engines

func clickhouse(s Server) string {
	arguments := escapedString(s.URL + "/v1")
	var p properties
	p.set("catalog_type", "rest")
	p.set("warehouse", "frazil") // ClickHouse demands one, and the server ignores it
	if s.hasCredential() {
		p.set("catalog_credential", s.Token)
		p.set("oauth_server_uri", s.tokenURL())
	} else if s.Token != "" {
		p.set("auth_header", "Authorization: Bearer "+s.Token)
	}
	if s.S3 != nil && !s.S3.VendsCredentials {
		arguments += ", " + escapedString(accessKey) + ", " + escapedString(secretKey)
		p.set("vended_credentials", "false")
		p.set("storage_endpoint", s.S3.Endpoint)
	}
	return "-- A table is frazil.`namespace.table`.\n" + s.keysNote() + `SET allow_experimental_database_iceberg = 1;
CREATE DATABASE frazil ENGINE = DataLakeCatalog(` + arguments + ") SETTINGS\n" + p.join("  %s = %s", escapedString, ",\n") + ";\n"
}
