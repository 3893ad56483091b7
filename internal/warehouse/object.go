package warehouse

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/frazildb/frazil/internal/fault"
)

var bucketName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

// An Object is a place in S3: a file, or a prefix of files. Its key has no slash at either end, and is empty for a whole bucket.
type Object struct{ Bucket, Key string }

// IsS3 reports whether a location has S3's scheme, or one of Hadoop's names for it.
func IsS3(location string) bool {
	scheme, _, isURL := strings.Cut(location, "://")
	return isURL && (scheme == "s3" || scheme == "s3a" || scheme == "s3n")
}

// ParseObject reads an S3 location. Like Iceberg, it does not decode percent signs.
func ParseObject(location string) (Object, error) {
	_, rest, _ := strings.Cut(location, "://")
	bucket, key, _ := strings.Cut(strings.TrimRight(rest, "/"), "/")
	if !IsS3(location) || !bucketName.MatchString(bucket) {
		// The location is not repeated, since people put keys before the bucket.
		return Object{}, fault.Invalid.New("a location on S3 must be s3://bucket/prefix, with only letters, digits, dots, hyphens and underscores in the bucket's name")
	}
	if key != "" && !plainKey(key) {
		return Object{}, fault.Invalid.New(`location %q has a backslash, a control character, or a part that is empty, "." or ".."`, location)
	}
	return Object{bucket, key}, nil
}

// plainKey reports whether every store, proxy and client takes a key to mean itself. Some would tidy it like a path.
func plainKey(key string) bool {
	for part := range strings.SplitSeq(key, "/") {
		if part == "" || part == "." || part == ".." {
			return false
		}
	}
	return utf8.ValidString(key) && !strings.ContainsFunc(key, func(r rune) bool { return r == '\\' || unicode.IsControl(r) })
}

// String gives the canonical location.
func (o Object) String() string { return strings.TrimSuffix("s3://"+o.Bucket+"/"+o.Key, "/") }

// Prefix is what the keys below the object start with.
func (o Object) Prefix() string { return strings.TrimPrefix(o.Key+"/", "/") }

// Holds reports whether a key of the same bucket lies below the object, however it is read.
func (o Object) Holds(key string) bool { return strings.HasPrefix(key, o.Prefix()) && plainKey(key) }
