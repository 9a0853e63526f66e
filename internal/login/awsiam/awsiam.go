// Package awsiam signs in to RDS, Amazon OpenSearch Service and MSK with the process's AWS identity.
package awsiam

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/feature/rds/auth"
	"github.com/aws/smithy-go/logging"
	"github.com/segmentio/kafka-go/sasl"
	"github.com/segmentio/kafka-go/sasl/aws_msk_iam_v2"

	"github.com/tidemark/tidemark/internal/model"
)

// renewEarly keeps clear of MSK's refusal of credentials that are about to expire.
const renewEarly = 2 * time.Minute

// Identity is the credentials that the AWS SDK finds, for use in one region.
type Identity struct {
	key, region string
	provider    aws.CredentialsProvider
	signer      *v4.Signer
	// worked is set once credentials have been found.
	worked atomic.Bool
}

// New reads the SDK's variables and files, and connects to nothing. key names the server's section of the
// configuration. Without a region, it takes the one in the server's address, or else the SDK's.
func New(key, region, address string) (*Identity, error) {
	settings, err := config.LoadDefaultConfig(context.Background(),
		config.WithLogger(logging.Nop{}),
		config.WithDefaultsMode(aws.DefaultsModeStandard), // "auto" would ask the instance's metadata now
		config.WithCredentialsCacheOptions(func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = renewEarly }))
	if err != nil {
		return nil, model.Mistake(key, "cannot read the AWS settings: %v", err).Fix("correct the AWS_ variables, or the files in ~/.aws")
	}
	region = cmp.Or(region, regionOf(address), settings.Region)
	if region == "" {
		return nil, model.Mistake(key+".aws.region", "the server's address names no region").Fix("give one here, such as eu-west-1, or set AWS_REGION")
	}
	return &Identity{key: key, region: region, provider: settings.Credentials, signer: v4.NewSigner()}, nil
}

var regionInHost = regexp.MustCompile(`\.([a-z]+(?:-[a-z]+)+-\d+)(?:\.[a-z]+)?\.(?:amazonaws\.com(?:\.cn)?|on\.aws)(?:[:/]|$)`)

func regionOf(address string) string {
	if parts := regionInHost.FindStringSubmatch(strings.ToLower(address)); parts != nil {
		return parts[1]
	}
	return ""
}

// Retrieve implements aws.CredentialsProvider. The SDK's error is not wrapped,
// or a fault on the way to AWS would be taken for one on the way to the server.
func (i *Identity) Retrieve(ctx context.Context) (aws.Credentials, error) {
	credentials, err := i.provider.Retrieve(ctx)
	switch {
	case err == nil:
		i.worked.Store(true)
		return credentials, nil
	case ctx.Err() != nil:
		return credentials, fmt.Errorf("still looking for AWS credentials: %w", ctx.Err())
	}
	return credentials, &model.LoginError{Key: i.key, AcceptedBefore: i.worked.Load(), Err: fmt.Errorf("found no AWS credentials (%s)", err.Error()),
		Fix: "give the process an IAM role, or set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"}
}

// RDS returns a maker of tokens for a database user at a host and port. Making one sends no request to RDS.
func (i *Identity) RDS(address, user string) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		return auth.BuildAuthToken(ctx, address, i.region, user, i)
	}
}

// MSK returns the AWS_MSK_IAM mechanism.
func (i *Identity) MSK() sasl.Mechanism {
	return &aws_msk_iam_v2.Mechanism{Signer: i.signer, Credentials: i, Region: i.region}
}

// SigV4 returns a signer of requests to a service. The signer returns the session token that it added.
func (i *Identity) SigV4(service string) func(*http.Request) (string, error) {
	return func(request *http.Request) (string, error) {
		credentials, err := i.Retrieve(request.Context())
		if err != nil {
			return "", err
		}
		hash, err := hashBody(request)
		if err != nil {
			return "", fmt.Errorf("read the request to sign it: %w", err)
		}
		request.Header.Set("X-Amz-Content-Sha256", hash)
		return credentials.SessionToken, i.signer.SignHTTP(request.Context(), credentials, request, hash, service, i.region, time.Now())
	}
}

// hashBody leaves the body to be read again. It copies only one that cannot be.
func hashBody(request *http.Request) (string, error) {
	hash := sha256.New()
	switch {
	case request.Body == nil || request.Body == http.NoBody:
	case request.GetBody != nil:
		body, err := request.GetBody()
		if err != nil {
			return "", err
		}
		_, err = io.Copy(hash, body)
		if err = errors.Join(err, body.Close()); err != nil {
			return "", err
		}
	default:
		data, err := io.ReadAll(io.TeeReader(request.Body, hash))
		if err = errors.Join(err, request.Body.Close()); err != nil {
			return "", err
		}
		request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(data)), int64(len(data))
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}
