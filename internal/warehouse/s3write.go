package warehouse

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"io"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"
)

const (
	// A file holds at most the one part that it is filling. The process has partsAtOnce more on their way.
	partBytes    = 8 << 20
	partsAtOnce  = 8
	abortTimeout = 10 * time.Second
)

// Write sends a file of up to one part in a single call. It sets no condition on the name, so that a call whose answer
// was lost can be sent again; such a file may be left, whole, after an error.
func (s *s3Store) Write(ctx context.Context, location string, fill func(io.Writer) error) (int64, error) {
	key, err := s.key(location)
	if err != nil {
		return 0, err
	}
	u := &upload{store: s, key: key, caller: ctx}
	u.sending, u.ctx = errgroup.WithContext(ctx)
	defer func() { _ = u.sending.Wait() }() // which releases its context
	switch err = fill(u); {
	case u.id == nil && err == nil && u.failed == nil:
		err = s.failure(ctx, "write", key, s.put(ctx, key, u.part))
	case u.id == nil:
		err = cmp.Or(u.failed, err)
	default:
		err = u.finish(ctx, err)
	}
	if err != nil {
		return 0, err
	}
	return u.size, nil
}

func (s *s3Store) put(ctx context.Context, key string, content []byte) error {
	_, err := s.client.PutObject(ctx, &s3.PutObjectInput{Bucket: &s.root.Bucket, Key: &key, Body: bytes.NewReader(content), ContentMD5: digest(content)})
	return err
}

func digest(content []byte) *string {
	sum := md5.Sum(content)
	return new(base64.StdEncoding.EncodeToString(sum[:]))
}

// An upload takes a file's bytes, and becomes a multipart upload when they outgrow one part.
type upload struct {
	store  *s3Store
	key    string
	part   []byte
	size   int64
	failed error // why Write takes no more

	id      *string
	parts   []*types.CompletedPart
	sending *errgroup.Group
	ctx     context.Context // ends when a part fails
	// Parts under way run on under this one, since a part that is called off can land after the abort and undo it.
	caller context.Context
}

func (u *upload) Write(p []byte) (n int, _ error) {
	for n < len(p) && u.failed == nil {
		if len(u.part) == partBytes {
			if u.failed = u.send(); u.failed != nil {
				break
			}
			u.part = make([]byte, 0, partBytes)
		}
		some := p[n:min(len(p), n+partBytes-len(u.part))]
		u.part, u.size, n = append(u.part, some...), u.size+int64(len(some)), n+len(some)
	}
	return n, u.failed
}

// send starts the present part on its way, once there is room for it.
func (u *upload) send() error {
	s := u.store
	if u.id == nil {
		begun, err := s.client.CreateMultipartUpload(u.ctx, &s3.CreateMultipartUploadInput{Bucket: &s.root.Bucket, Key: &u.key})
		if err != nil {
			return s.failure(u.ctx, "write", u.key, err)
		}
		u.id = begun.UploadId
	}
	select {
	case s.uploading <- struct{}{}:
	case <-u.ctx.Done():
		return context.Cause(u.ctx)
	}
	content, part := u.part, &types.CompletedPart{PartNumber: new(int32(len(u.parts) + 1))}
	u.parts = append(u.parts, part)
	u.sending.Go(func() error {
		defer func() { <-s.uploading }()
		sent, err := s.client.UploadPart(u.caller, &s3.UploadPartInput{
			Bucket: &s.root.Bucket, Key: &u.key, UploadId: u.id, PartNumber: part.PartNumber, Body: bytes.NewReader(content), ContentMD5: digest(content),
		})
		if err == nil {
			part.ETag = sent.ETag
		}
		return s.failure(u.caller, "write", u.key, err)
	})
	return nil
}

// finish completes a multipart upload, or aborts it if anything has failed, since its parts would be billed for ever.
func (u *upload) finish(ctx context.Context, err error) error {
	s := u.store
	if err = cmp.Or(u.failed, err); err == nil {
		err = u.send()
	}
	if err = cmp.Or(err, u.sending.Wait()); err == nil {
		err = s.failure(ctx, "write", u.key, u.complete(ctx))
	}
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
		defer cancel()
		// What this misses is left to the bucket's lifecycle rule, like the uploads of a crash.
		_, _ = s.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &s.root.Bucket, Key: &u.key, UploadId: u.id})
	}
	return err
}

func (u *upload) complete(ctx context.Context) error {
	s, all := u.store, &types.CompletedMultipartUpload{}
	for _, part := range u.parts {
		all.Parts = append(all.Parts, *part)
	}
	_, err := s.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{Bucket: &s.root.Bucket, Key: &u.key, UploadId: u.id, MultipartUpload: all})
	if codeOf(err) == "NoSuchUpload" { // an earlier attempt may have worked, and lost its answer
		found, missing := s.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &s.root.Bucket, Key: &u.key})
		if missing == nil && aws.ToInt64(found.ContentLength) == u.size {
			return nil
		}
	}
	return err
}
