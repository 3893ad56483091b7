package debezium

import (
	"errors"
	"fmt"

	"github.com/frazildb/frazil/internal/fault"
)

// The operations that change a table.
const (
	opCreate   = 'c'
	opRead     = 'r'
	opUpdate   = 'u'
	opDelete   = 'd'
	opTruncate = 't'
)

// An event is Debezium's envelope, with what came around it.
type event struct {
	op                    byte  // 0 for a record that changes no table
	text                  value // of the envelope alone
	before, after, source value
	schema                value // of the envelope
	key                   value // of the Kafka record
}

// A record has those members of an object that tell what it is.
type record struct {
	event
	op, payload, value, status value
	members                    int
	timed, changesSchema       bool
}

func readRecord(object value) (r record) {
	for name, part := range object.parts() {
		switch r.members++; string(name.text()) {
		case "op":
			r.op = part
		case "before":
			r.before = part
		case "after":
			r.after = part
		case "source":
			r.source = part
		case "schema":
			r.schema = part
		case "payload":
			r.payload = part
		case "key":
			r.key = part
		case "value":
			r.value = part
		case "status":
			r.status = part
		case "ts_ms":
			r.timed = true
		case "ddl", "tableChanges":
			r.changesSchema = true
		}
	}
	return r
}

var errNoEvent = errors.New(`not a Debezium event, which has "op", "before" and "after": leave out transforms that flatten events, ` +
	`and put a record's key beside it as {"key": …, "value": …}`)

// parseEvent finds the envelope in a Kafka record, beside its schema, or bare.
func parseEvent(text value) (event, error) {
	var key, schema value
	for range 3 {
		if text.null() {
			return event{}, nil // a tombstone, which follows the delete that it stands for
		}
		r := readRecord(text)
		switch {
		case r.op != nil:
			r.text, r.key, r.schema = text, key, schema
			return r.envelope()
		case r.key != nil && r.value != nil:
			key, text = r.key, r.value
		case r.key != nil && r.payload != nil: // as kcat writes a record
			key, text = r.key, r.payload
		case r.payload != nil:
			schema, text = r.schema, r.payload
		case r.isNotice(text):
			return event{}, nil
		default:
			return event{}, errNoEvent
		}
		if text.kind() == '"' {
			var valid bool
			if text, valid = text.embedded(); !valid && len(text) > 0 {
				return event{}, errors.New("the record's value is not JSON: use Kafka Connect's JsonConverter")
			}
		}
	}
	return event{}, errNoEvent
}

// isNotice recognises a heartbeat, the start or end of a transaction, and a schema change.
func (r *record) isNotice(object value) bool {
	status := string(r.status.text())
	return (r.timed && r.members == 1) || (r.changesSchema && r.source != nil) ||
		((status == "BEGIN" || status == "END") && object.member("event_count") != nil)
}

func (r *record) envelope() (event, error) {
	name, needed := "after", r.after
	switch op := string(r.op.text()); op {
	case "m":
		return event{}, nil
	case "t":
		r.event.op = opTruncate
		return r.event, nil
	case "d":
		name, needed = "before", r.before
		fallthrough
	case "c", "r", "u":
		r.event.op = op[0]
	default:
		return r.event, fmt.Errorf("the op %q is none of c, r, u, d, t and m", fault.Excerpt(r.op.text()))
	}
	if r.event.op == opDelete && needed.null() {
		if r.before = r.keyColumns(); r.before.kind() != '{' {
			return r.event, errors.New(`a delete needs its key in "before": give the source table a primary key, or REPLICA IDENTITY FULL`)
		}
	} else if needed.kind() != '{' {
		return r.event, fmt.Errorf("%q must be an object with the row's columns, not %s", name, needed.describe())
	}
	return r.event, nil
}

// keyColumns gives the record's key without its schema.
func (e *event) keyColumns() value {
	key := e.key
	if key.kind() == '"' {
		var valid bool
		if key, valid = key.embedded(); !valid {
			return nil
		}
	}
	if r := readRecord(key); r.members == 2 && r.schema != nil && r.payload.kind() == '{' {
		return r.payload
	}
	return key
}
