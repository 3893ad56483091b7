package s3test

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// endpointVariable names the running test's MinIO.
const endpointVariable = "FRAZIL_TEST_S3_ENDPOINT"

// Client gives a plain client of the SDK, which shares no code with the warehouse.
func (e Endpoint) Client(accessKey, secretKey, token string) *s3.Client {
	return s3.New(s3.Options{
		BaseEndpoint: new(string(e)), Region: Region, UsePathStyle: true, HTTPClient: unpooled(),
		Credentials:                credentials.NewStaticCredentialsProvider(accessKey, secretKey, token),
		RequestChecksumCalculation: aws.RequestChecksumCalculationWhenRequired, ResponseChecksumValidation: aws.ResponseChecksumValidationWhenRequired,
	})
}

func locate(location string) (_ *s3.Client, bucket, key string, _ error) {
	e := Endpoint(os.Getenv(endpointVariable))
	if e == "" {
		return nil, "", "", errors.New("the test has started no MinIO")
	}
	bucket, key, _ = strings.Cut(strings.TrimPrefix(location, "s3://"), "/")
	return e.Client(AccessKey, SecretKey, ""), bucket, key, nil
}

// Get reads a file from the running test's MinIO, past any proxy.
func Get(ctx context.Context, location string) ([]byte, error) {
	client, bucket, key, err := locate(location)
	if err != nil {
		return nil, err
	}
	object, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: &bucket, Key: &key})
	if err != nil {
		return nil, err
	}
	defer object.Body.Close()
	return io.ReadAll(object.Body)
}

// List gives the locations, in order, of all that lies below one in the running test's MinIO.
func List(ctx context.Context, location string) (found []string, _ error) {
	client, bucket, prefix, err := locate(location + "/")
	if err != nil {
		return nil, err
	}
	for pages := s3.NewListObjectsV2Paginator(client, &s3.ListObjectsV2Input{Bucket: &bucket, Prefix: &prefix}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, o := range page.Contents {
			found = append(found, "s3://"+bucket+"/"+*o.Key)
		}
	}
	return found, nil
}
