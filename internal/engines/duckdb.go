package engines

import "strings"

func duckdb(s Server) string {
	var p properties
	p.set("ENDPOINT", s.URL)
	switch name, secret, _ := strings.Cut(s.Token, ":"); {
	case s.hasCredential():
		p.set("CLIENT_ID", name)
		p.set("CLIENT_SECRET", secret)
		p.set("OAUTH2_SERVER_URI", s.tokenURL())
	case s.Token != "":
		p.set("TOKEN", s.Token)
	default:
		p.set("AUTHORIZATION_TYPE", "none")
	}
	text := "INSTALL iceberg;\nLOAD iceberg;\n"
	if s.S3 != nil && !s.S3.VendsCredentials {
		p.set("ACCESS_DELEGATION_MODE", "none")
		text += s.keysNote() + duckdbSecret(s)
	}
	return text + "ATTACH '' AS frazil (TYPE iceberg, " + p.join("%s %s", standardString, ", ") + ");\n"
}

func duckdbSecret(s Server) string {
	var p properties
	p.set("KEY_ID", accessKey)
	p.set("SECRET", secretKey)
	p.set("REGION", s.S3.Region)
	scheme, host, _ := strings.Cut(s.S3.Endpoint, "://")
	p.set("ENDPOINT", strings.TrimRight(host, "/"))
	if scheme == "http" {
		p.set("USE_SSL", "false")
	}
	if s.S3.PathStyle {
		p.set("URL_STYLE", "path")
	}
	return "CREATE SECRET frazil (TYPE s3, " + p.join("%s %s", standardString, ", ") + ");\n"
}
