package engines

import "strconv"

func trino(s Server) string {
	notes := "# Save as etc/catalog/frazil.properties. For Trino 434.\n" + s.folderNote("#")
	var p properties
	p.set("connector.name", "iceberg")
	p.set("iceberg.catalog.type", "rest")
	p.set("iceberg.rest-catalog.uri", s.URL)
	if s.Token != "" {
		p.set("iceberg.rest-catalog.security", "OAUTH2")
		p.set("iceberg.rest-catalog.oauth2."+s.tokenKind(), s.Token)
	}
	if s.S3 != nil {
		notes += "# Fill in keys for the store: that release takes neither vended credentials nor signatures.\n"
		if s.S3.VendsCredentials {
			notes += "# In a later one, iceberg.rest-catalog.vended-credentials-enabled=true should take their place.\n"
		}
		p.set("fs.native-s3.enabled", "true")
		p.set("s3.endpoint", s.S3.Endpoint)
		p.set("s3.region", s.S3.Region)
		p.set("s3.path-style-access", strconv.FormatBool(s.S3.PathStyle))
		p.set("s3.aws-access-key", accessKey)
		p.set("s3.aws-secret-key", secretKey)
	}
	return notes + p.join("%s=%s\n", javaProperty, "")
}
