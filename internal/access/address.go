package access

import (
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// An address is where a bucket is reached.
type address struct {
	bucket  string
	origins []string
	path    string // which precedes the keys, without a final slash
}

// addressOf gives the bucket's address in the one style that Frazil uses itself. A store that does not know the other
// style would read such a request as one for another bucket.
func (s *Service) addressOf(ctx context.Context, bucket string) (address, error) {
	where := s3.EndpointParameters{Bucket: &bucket, Region: &s.s3.Region, ForcePathStyle: &s.s3.PathStyle}
	if s.s3.Endpoint != "" {
		where.Endpoint = &s.s3.Endpoint
	}
	found, err := s3.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx, where)
	if err != nil {
		return address{}, fmt.Errorf("find the address of the bucket %s: %w", bucket, err)
	}
	a := address{bucket: bucket, origins: []string{originOf(&found.URI)}, path: strings.TrimSuffix(found.URI.Path, "/")}
	if start, regional := strings.CutSuffix(a.origins[0], "s3."+s.s3.Region+".amazonaws.com"); regional && s.s3.Endpoint == "" {
		a.origins = append(a.origins, start+"s3.amazonaws.com") // which Java's and Python's SDKs prefer in us-east-1
	}
	return a, nil
}

func (a address) pathStyle() bool { return strings.HasSuffix(a.path, "/"+a.bucket) }

func originOf(u *url.URL) string {
	usualPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), usualPort)
}
