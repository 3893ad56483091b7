package access

import (
	"encoding/xml"
	"regexp"
)

// batchDelete is the whole of what a batch delete may say. XML leaves parsers room to disagree, by comments, entities,
// encodings, namespaces and repeated elements, and the store's must find no key that ours has not.
var batchDelete = regexp.MustCompile(`^\s*(<\?xml version=["']1\.0["']( encoding=["'](?i:utf-8)["'])?\s*\?>)?\s*` +
	`<Delete( xmlns="http://s3\.amazonaws\.com/doc/2006-03-01/")?>` +
	`(\s*<Object>\s*<Key>[^<]+</Key>\s*</Object>|\s*<Quiet>(true|false)</Quiet>)+\s*</Delete>\s*$`)

// deletedKeys gives the keys in the body of a batch delete.
func deletedKeys(body string) ([]string, error) {
	if body == "" {
		return nil, ErrRefused.New("a batch delete cannot be signed without its body: delete the files one by one, or use vended credentials")
	}
	var batch struct {
		Keys []string `xml:"Object>Key"`
	}
	if !batchDelete.MatchString(body) || xml.Unmarshal([]byte(body), &batch) != nil {
		return nil, ErrRefused.New("the body of a batch delete must be a plain list of keys, without versions")
	}
	return batch.Keys, nil
}
