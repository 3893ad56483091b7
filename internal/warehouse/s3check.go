package warehouse

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/google/uuid"
)

const checkTimeout = 30 * time.Second

// check tries each kind of call that tables will need, so that a wrong setting stops the start and not the first commit.
func (s *s3Store) check(ctx context.Context, write bool) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	listed, err := s.client.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: &s.root.Bucket, Prefix: new(s.root.Prefix()), MaxKeys: new(int32(1))})
	if err == nil && listed.Name == nil {
		err = errors.New("its answer is not a list of objects")
	}
	if err != nil || !write {
		return s.advise("list", "s3:ListBucket", err)
	}
	key := s.root.Prefix() + ".frazil-check-" + uuid.NewString()
	if err := s.put(ctx, key, []byte("Frazil deletes this file as it starts.\n")); err != nil {
		return s.advise("write in", "s3:PutObject", err)
	}
	read, unread := s.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &s.root.Bucket, Key: &key})
	if unread == nil {
		unread = read.Body.Close()
	}
	return errors.Join(s.advise("read in", "s3:GetObject", unread), s.advise("delete in", "s3:DeleteObject", s.removeBatch(ctx, []types.Object{{Key: &key}})))
}

// advise adds the likely remedy to a failure of the check.
func (s *s3Store) advise(action, permission string, cause error) error {
	if cause == nil {
		return nil
	}
	remedy := "check that --s3-endpoint is the store's S3 address, with the right scheme and port"
	if _, unnamed := errors.AsType[*net.DNSError](cause); unnamed && !s.PathStyle {
		remedy = "check --s3-endpoint and --s3-region, and add --s3-path-style if buckets have no host names of their own"
	}
	switch codeOf(cause) {
	case "NoSuchBucket", "InvalidBucketName":
		if remedy = "create the bucket, or correct its name"; s.Endpoint != "" && !s.PathStyle {
			remedy += "; if it exists, try --s3-path-style"
		}
	case "InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken", "InvalidTokenId", "ExpiredToken":
		remedy = "the store does not accept the keys: check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN, or the profile"
	case "AccessDenied", "Forbidden":
		remedy = "allow " + permission + " there in the keys' policy"
	case "PermanentRedirect", "AuthorizationHeaderMalformed", "IllegalLocationConstraintException", "InvalidRegion":
		remedy = "give the bucket's region with --s3-region"
	case "RequestTimeTooSkewed":
		remedy = "set this machine's clock"
	}
	return fmt.Errorf("cannot %s %s at %s: %s (%s)", action, s.root, s.place(), remedy, cause.Error())
}
