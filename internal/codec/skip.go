package codec

import (
	"errors"

	"github.com/frazildb/frazil/internal/fault"
)

// maxSkippedText bounds the text of a row that Options.Skip is given.
const maxSkippedText = 16 << 10

// A skipper sets a row aside if that is allowed and the row is at fault, and else gives the error back.
type skipper func(err error, text func() []byte) error

func newSkipper(options Options, m *meter) skipper {
	return func(err error, text func() []byte) error {
		bad, ok := errors.AsType[*fault.Input](err)
		if !ok || options.Skip == nil || m.err != nil {
			return err
		}
		if options.Format.Textual() {
			m.nextPiece()
		}
		whole := text()
		return options.Skip(bad, whole[:min(len(whole), maxSkippedText)])
	}
}

// Discard is an Options.Skip that keeps nothing.
func Discard(*fault.Input, []byte) error { return nil }

func appendBounded(text, more []byte) []byte {
	return append(text, more[:max(0, min(len(more), maxSkippedText-len(text)))]...)
}
