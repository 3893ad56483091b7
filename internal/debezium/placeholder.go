package debezium

import (
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strconv"

	"github.com/google/uuid"
)

// A placeholder stands for a large value that an update left alone, and that is therefore not in the source's log.
// Debezium spells it to suit the column's type.
type placeholder struct {
	text      string
	spellings []string // as text and as bytes
	asUUID    string
	asNumbers []string
}

func newPlaceholder(text string) *placeholder {
	raw := []byte(text)
	id := uuid.UUID(md5.Sum(raw)) // Java's UUID.nameUUIDFromBytes
	id[6], id[8] = id[6]&0x0f|0x30, id[8]&0x3f|0x80
	p := &placeholder{text: text, asUUID: id.String()}
	p.spellings = []string{text, base64.StdEncoding.EncodeToString(raw), base64.URLEncoding.EncodeToString(raw), hex.EncodeToString(raw)}
	for _, b := range raw {
		p.asNumbers = append(p.asNumbers, strconv.Itoa(int(int8(b))))
	}
	return p
}

func (p *placeholder) is(v value) bool {
	switch v.kind() {
	case '"':
		if v[1] != '{' || len(v) > 16*len(p.text)+32 {
			return p.spells(v)
		}
		hstore, valid := v.embedded()
		return p.spells(v) || (valid && p.is(hstore))
	case '{':
		entries := 0
		for name, part := range v.parts() {
			if entries++; !p.spells(name) || !p.spells(part) {
				return false
			}
		}
		return entries == 1
	case '[':
		return p.isArray(v)
	}
	return false
}

func (p *placeholder) spells(v value) bool {
	const longestEscape = len(`\u0000`)
	return v.kind() == '"' && len(v) <= longestEscape*len(p.text)+8 && slices.Contains(p.spellings, string(v.text()))
}

// isArray recognises an array of one placeholder, or of its bytes as numbers.
func (p *placeholder) isArray(v value) bool {
	n, whole := 0, len(p.asNumbers)
	for _, element := range v.parts() {
		if n == 0 && element.kind() == '"' && (p.is(element) || string(element.text()) == p.asUUID) {
			whole = 1
		} else if n >= whole || string(element) != p.asNumbers[n] {
			return false
		}
		n++
	}
	return n == whole
}
