package broker

import (
	"fmt"
	"slices"
	"strings"
)

const inboxPrefix = "_INBOX."

// A Reader is an outside client, and what it may read.
type Reader struct {
	Name       string
	Everything bool
	Streams    []string
	Subjects   []string // to subscribe to
}

func (r Reader) reads(stream string) bool { return r.Everything || slices.Contains(r.Streams, stream) }

// inbox starts the subjects on which the reader's push consumers reach it.
func (r Reader) inbox() string {
	if r.Everything {
		return inboxPrefix
	}
	return inboxPrefix + r.Name + "."
}

// requests gives the subjects of the requests that read. No wildcard stands before a stream's name, or a consumer with
// that name would open another stream.
func (r Reader) requests() []string {
	subjects, streams := []string{"$JS.API.INFO"}, r.Streams
	if r.Everything {
		subjects = append(subjects, "$JS.API.STREAM.NAMES", "$JS.API.STREAM.LIST", "$JS.API.CONSUMER.PAUSE.*.*", "$JS.API.CONSUMER.UNPIN.*.*", "$JS.ACK.>", "$JS.FC.>")
		streams = []string{"*"}
	}
	patterns := `API.STREAM.INFO.%s API.STREAM.MSG.GET.%s API.DIRECT.GET.%s API.DIRECT.GET.%s.>
		API.CONSUMER.CREATE.%s API.CONSUMER.CREATE.%s.> API.CONSUMER.DURABLE.CREATE.%s.* API.CONSUMER.INFO.%s.* API.CONSUMER.DELETE.%s.*
		API.CONSUMER.NAMES.%s API.CONSUMER.LIST.%s API.CONSUMER.MSG.NEXT.%s.* API.CONSUMER.RESET.%s.*`
	if !r.Everything {
		patterns += " ACK.%s.> ACK._.*.%s.> FC.%s.> FC._.*.%s.>"
	}
	for _, stream := range streams {
		for pattern := range strings.FieldsSeq(patterns) {
			subjects = append(subjects, "$JS."+fmt.Sprintf(pattern, stream))
		}
	}
	return subjects
}
