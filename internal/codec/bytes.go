package codec

import (
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/frazildb/frazil/internal/fault"
)

// Text turns bytes into UTF-8 by their byte-order mark, or else by charset. It leaves invalid UTF-8 to the parsers.
func Text(r io.Reader, charset string) (io.Reader, error) {
	var decode transform.Transformer = transform.Nop
	if charset != "" {
		encoding, err := htmlindex.Get(charset)
		if err != nil {
			return nil, fault.UnsupportedMedia.New("the charset %q is unknown", charset)
		}
		if encoding != unicode.UTF8 {
			decode = encoding.NewDecoder()
		}
	}
	return transform.NewReader(r, unicode.BOMOverride(decode)), nil
}

// Decompress undoes a content coding: gzip, zstd, or none.
func Decompress(r io.Reader, coding string) (io.ReadCloser, error) {
	switch strings.ToLower(coding) {
	case "", "identity":
		return io.NopCloser(r), nil
	case "gzip", "x-gzip":
		unzipped, err := gzip.NewReader(r)
		if err != nil {
			return nil, fault.Invalid.New("the input is not gzip: %w", err)
		}
		return unzipped, nil
	case "zstd":
		unzipped, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
		if err != nil {
			return nil, err
		}
		return unzipped.IOReadCloser(), nil
	}
	return nil, fault.UnsupportedMedia.New("the Content-Encoding %q is unknown: use gzip or zstd", coding)
}
