package filestore

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
)

// S3Config says how to reach a service that speaks S3. Without keys, requests are anonymous:
// the environment and metadata services are never asked.
type S3Config struct {
	Endpoint     string // a URL, or a host, for which HTTPS is assumed unless it has a port other than 443
	Region       string
	AccessKey    string
	SecretKey    string
	SessionToken string
	PathStyle    bool // the bucket goes in the path, and not in the host's name
}

// String keeps the keys out of whatever prints a configuration.
func (c S3Config) String() string { return "S3 at " + c.Endpoint }

// Set takes a property by any of Doris's names for it, in any case, and reports whether it is one of S3's.
func (c *S3Config) Set(name, value string) (known bool, err error) {
	switch strings.ToLower(name) {
	case "s3.endpoint", "aws_endpoint", "endpoint", "minio.endpoint":
		c.Endpoint = value
	case "s3.region", "aws_region", "region", "minio.region":
		c.Region = value
	case "s3.access_key", "aws_access_key", "access_key", "minio.access_key":
		c.AccessKey = value
	case "s3.secret_key", "aws_secret_key", "secret_key", "minio.secret_key":
		c.SecretKey = value
	case "s3.session_token", "aws_token", "session_token", "minio.session_token":
		c.SessionToken = value
	case "use_path_style", "s3.use_path_style", "s3.path-style-access", "minio.use_path_style":
		if c.PathStyle, err = strconv.ParseBool(value); err != nil {
			return true, fmt.Errorf("%s must be true or false, not %q", name, value)
		}
	case "provider", "s3.connection.maximum", "s3.connection.request.timeout", "s3.connection.timeout": // accepted, to no effect
	default:
		return false, nil
	}
	return true, nil
}

// ParseS3 takes the properties of S3 from among others.
func ParseS3(properties map[string]string) (S3Config, error) {
	var config S3Config
	for name, value := range properties {
		if _, err := config.Set(name, value); err != nil {
			return config, err
		}
	}
	return config, config.Check()
}

// Check refuses a configuration that is incomplete.
func (c S3Config) Check() error {
	_, err := c.endpoint()
	return err
}

// endpoint returns that of a complete configuration.
func (c S3Config) endpoint() (*url.URL, error) {
	if c.Endpoint == "" {
		return nil, errors.New("the property s3.endpoint is required")
	}
	if (c.AccessKey == "") != (c.SecretKey == "") {
		return nil, errors.New("the properties s3.access_key and s3.secret_key must be given together")
	}
	text := c.Endpoint
	bare := !strings.Contains(text, "://")
	if bare {
		text = "https://" + text
	}
	u, err := url.Parse(strings.TrimSuffix(text, "/"))
	if err != nil || u.Host == "" || u.User != nil || u.Path != "" || u.RawQuery != "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("s3.endpoint must have the form [http[s]://]host[:port]")
	}
	if bare && u.Port() != "" && u.Port() != "443" {
		u.Scheme = "http"
	}
	return u, nil
}

// SplitS3URL parts s3://bucket/key. Hadoop's schemes s3a and s3n mean the same. Nothing in it is unescaped.
func SplitS3URL(text string) (bucket, key string, ok bool) {
	scheme, rest, _ := strings.Cut(text, "://")
	switch strings.ToLower(scheme) {
	case "s3", "s3a", "s3n":
		bucket, key, _ = strings.Cut(rest, "/")
	}
	return bucket, key, bucket != ""
}
