// Package engines gives the settings that connect each query engine to a server.
package engines

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

func templates() map[string]string {
	return map[string]string{
		"spark": `# For Spark 4.1; with another release, take its own runtime package. The same options suit pyspark and spark-submit.
# Without cache-enabled=false, Spark would keep reading the snapshot that it saw first.
spark-sql \
  --packages org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:1.12.0 \
  --conf spark.sql.extensions=org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions \
  --conf spark.sql.catalog.frazil=org.apache.iceberg.spark.SparkCatalog \
  --conf spark.sql.catalog.frazil.type=rest \
  --conf spark.sql.catalog.frazil.uri=SERVER \
  --conf spark.sql.catalog.frazil.cache-enabled=false \
  --conf spark.sql.defaultCatalog=frazil
`,
		"duckdb": `INSTALL iceberg;
LOAD iceberg;
ATTACH '' AS frazil (TYPE iceberg, ENDPOINT 'SERVER', AUTHORIZATION_TYPE 'none');
`,
		"pyiceberg": `from pyiceberg.catalog import load_catalog

# Load a table again to see its newest snapshot.
catalog = load_catalog("frazil", type="rest", uri="SERVER")
`,
		"starrocks": `-- From StarRocks' documentation, not run. Every node needs the warehouse folder at the same path.
-- StarRocks reads format version 2 only.
CREATE EXTERNAL CATALOG frazil PROPERTIES (
  'type' = 'iceberg',
  'iceberg.catalog.type' = 'rest',
  'iceberg.catalog.uri' = 'SERVER',
  'enable_iceberg_metadata_cache' = 'false'
);
`,
		"doris": `-- From Doris' documentation, not run. Every node needs the warehouse folder at the same path.
-- For Doris 4.1. In 4.0.3 and later 4.0, the last property is iceberg.table.meta.cache.ttl-second.
CREATE CATALOG frazil PROPERTIES (
  'type' = 'iceberg',
  'iceberg.catalog.type' = 'rest',
  'iceberg.rest.uri' = 'SERVER',
  'meta.cache.iceberg.table.ttl-second' = '0'
);
`,
	}
}

// Names lists the engines.
func Names() []string { return slices.Sorted(maps.Keys(templates())) }

// Settings gives what to paste into an engine to read from the server at a URL.
func Settings(engine, server string) (string, error) {
	template, known := templates()[strings.ToLower(engine)]
	if !known {
		return "", fmt.Errorf("the engine %q is none of %s", engine, strings.Join(Names(), ", "))
	}
	if strings.ContainsAny(server, " '\"`\\$;&|<>(){}*?#!") {
		return "", fmt.Errorf("the server's URL %q has a character that a shell or SQL would misread: percent-encode it", server)
	}
	return strings.ReplaceAll(template, "SERVER", server), nil
}
