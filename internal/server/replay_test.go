package server_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

// The calls are those of StarRocks' IcebergRESTCatalog, and the properties those that CloudConfigurationFactory reads.
func TestTheCallsOfStarRocks(t *testing.T) {
	g := startForEngines(t)
	pairs(g.Server, "shop.eu.returns")

	// SHOW DATABASES, with nested namespaces on; USE; SHOW TABLES; SELECT.
	c := g.connect("reader", onNamespace("read", "shop"))
	require.Equal(t, []string{"shop"}, c.list("/namespaces"))
	require.Equal(t, []string{"shop.eu"}, c.list("/namespaces?parent=shop"))
	require.Empty(t, c.list("/namespaces?parent=shop%1Feu"))
	c.call("GET", "/namespaces/shop", "").Want(t, 200)
	require.Equal(t, []string{"orders"}, c.list("/namespaces/shop/tables"))
	require.Empty(t, c.list("/namespaces/shop/views"))
	orders := c.table(c.call("GET", "/namespaces/shop/tables/orders?snapshots=all", ""))
	orders.readsAll(t, orders.store(t, "client.region"))
	require.ErrorContains(t, orders.write(t, orders.store(t, "client.region")), "AccessDenied")

	// With a grant on one table, it must still be able to load the database and to list its views.
	c = g.connect("narrow", onTable("read", "shop.orders"))
	c.call("GET", "/namespaces/shop", "").Want(t, 200)
	require.Empty(t, c.list("/namespaces/shop/views"))

	// CREATE DATABASE, CREATE TABLE, INSERT, CREATE VIEW.
	c = g.connect("owner", `{"right": "write"}`, onNamespace("admin", "lab"))
	require.Equal(t, "NoSuchNamespaceException", c.call("GET", "/namespaces/lab", "").Refused(t, 404, "lab").Type)
	c.call("POST", "/namespaces", `{"namespace": ["lab"], "properties": {}}`).Want(t, 200)
	c.call("HEAD", "/namespaces/lab/tables/t", "").Want(t, 404)
	created := c.create("lab", "t", `"write.format.default": "parquet", "write.parquet.compression-codec": "zstd"`)
	require.NoError(t, created.write(t, created.store(t, "client.region")))
	c.call("POST", "/namespaces/lab/views", fmt.Sprintf(`{"name": "v", "schema": %s, "view-version": %s, "properties": {}}`,
		schemaJSON, viewVersion("SELECT * FROM t", "starrocks"))).Want(t, 200)
	require.Equal(t, []string{"t"}, c.list("/namespaces/lab/tables"), "it joins the two lists, so a view in both would show twice")
	require.Equal(t, []string{"v"}, c.list("/namespaces/lab/views"))

	// It takes a name for a view only after this error.
	require.Equal(t, "NoSuchTableException", c.call("GET", "/namespaces/lab/tables/v?snapshots=all", "").Refused(t, 404, "lab.v").Type)
	require.Contains(t, c.call("GET", "/namespaces/lab/views/v", "").Want(t, 200).Body, "SELECT * FROM t")

	// ALTER TABLE RENAME, DROP VIEW, DROP TABLE, which never purges, and DROP DATABASE, which demands a location.
	c.call("POST", "/tables/rename", fmt.Sprintf(`{"source": %s, "destination": %s}`, identifier("lab.t"), identifier("lab.u"))).Want(t, 204)
	c.call("DELETE", "/namespaces/lab/views/v", "").Want(t, 204)
	c.call("DELETE", "/namespaces/lab/tables/u", "").Want(t, 204)
	require.Contains(t, created.files(t), created.File)
	var lab struct{ Properties map[string]string }
	c.call("GET", "/namespaces/lab", "").Want(t, 200).Decode(t, &lab)
	require.Regexp(t, "^s3://", lab.Properties["location"])
	c.call("DELETE", "/namespaces/lab", "").Want(t, 204)
	require.Equal(t, []string{"shop"}, c.list("/namespaces"))
}

// The calls are those of Doris' IcebergMetadataOps, and the properties those that S3Properties reads.
func TestTheCallsOfDoris(t *testing.T) {
	g := startForEngines(t)

	// SHOW DATABASES, SHOW TABLES and SELECT, with a grant on one table. Doris fails a list of tables if that of views fails.
	c := g.connect("reader", onTable("read", "shop.orders"))
	require.Equal(t, []string{"shop"}, c.list("/namespaces"))
	c.call("HEAD", "/namespaces/shop", "").Want(t, 204)
	require.Equal(t, []string{"orders"}, c.list("/namespaces/shop/tables"))
	require.Empty(t, c.list("/namespaces/shop/views"))
	c.call("HEAD", "/namespaces/shop/views/orders", "").Want(t, 404)
	orders := c.table(c.call("GET", "/namespaces/shop/tables/orders?snapshots=all", ""))
	orders.readsAll(t, orders.store(t, "s3.region"))
	c.call("POST", "/namespaces/shop/tables/orders/metrics", `{"report-type": "scan-report", "table-name": "frazil.shop.orders",
		"snapshot-id": 1, "filter": true, "schema-id": 0, "projected-field-ids": [1], "projected-field-names": ["id"], "metrics": {}}`).Want(t, 204)

	// COUNT(*), which fails on a total that is absent.
	summary := orders.Metadata.Snapshots[len(orders.Metadata.Snapshots)-1].Summary
	require.Equal(t, []string{"13", "3", "0"}, []string{summary["total-records"], summary["total-position-deletes"], summary["total-equality-deletes"]})
	c.call("DELETE", "/namespaces/shop/tables/orders?purgeRequested=true", "").Want(t, 403)

	// CREATE DATABASE, CREATE TABLE of a plain and of a streaming one, INSERT.
	c = g.connect("owner", `{"right": "write"}`, onNamespace("admin", "lab"))
	c.call("HEAD", "/namespaces/lab", "").Want(t, 404)
	c.call("POST", "/namespaces", `{"namespace": ["lab"], "properties": {}}`).Want(t, 200)
	c.call("HEAD", "/namespaces/lab/tables/plain", "").Want(t, 404)
	tables := map[string]delegated{
		"plain": c.create("lab", "plain", `"doris.version": "4.1"`),
		"keyed": c.create("lab", "keyed", `"doris.version": "4.1", "frazil.primary-key": "id"`),
	}
	require.NoError(t, tables["plain"].write(t, tables["plain"].store(t, "s3.region")))
	g.Table("lab.keyed").Commit(ids(1, 3, 0))

	// DROP DATABASE, and again with FORCE. Each drop of a table purges it.
	require.Equal(t, "NamespaceNotEmptyException", c.call("DELETE", "/namespaces/lab", "").Refused(t, 409, "not empty").Type)
	require.Equal(t, []string{"keyed", "plain"}, c.list("/namespaces/lab/tables"))
	for name, table := range tables {
		c.call("HEAD", "/namespaces/lab/tables/"+name, "").Want(t, 204)
		c.call("DELETE", "/namespaces/lab/tables/"+name+"?purgeRequested=true", "").Want(t, 204)
		require.Empty(t, table.files(t))
	}
	c.call("DELETE", "/namespaces/lab", "").Want(t, 204)
	orders.readsAll(t, orders.store(t, "s3.region"))
}
