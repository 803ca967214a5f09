package files

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"

	"tidemark/internal/filestore"
	"tidemark/internal/sql"
)

// TakeS3 sets apart the properties that say how to reach S3, or name a resource that does.
func (env *Env) TakeS3(properties []sql.Property) (config filestore.S3Config, others []sql.Property, err error) {
	var ofResource filestore.S3Config
	for _, property := range properties {
		known := strings.EqualFold(property.Key, "resource")
		if known {
			ofResource, err = env.s3Resource(property.Value)
		} else {
			known, err = config.Set(property.Key, property.Value)
		}
		if err != nil {
			return config, nil, err
		} else if !known {
			others = append(others, property)
		}
	}
	switch {
	case ofResource.Endpoint == "":
		return config, others, nil
	case config != filestore.S3Config{}:
		return config, nil, errors.New("a resource and the properties of S3 cannot both be given")
	}
	return ofResource, others, nil
}

func (env *Env) s3Resource(name string) (filestore.S3Config, error) {
	properties, err := env.Resource(name)
	if err != nil {
		return filestore.S3Config{}, err
	}
	return filestore.ParseS3(properties)
}

var urlCredentials = regexp.MustCompile(`(?i)^\w+://[^/]*@|[?&](?:X-Amz-)?Signature=`)

// OpenS3 returns the bucket and the key of s3://bucket/key, or of an HTTP URL, which also gives the endpoint if there is none.
func OpenS3(config filestore.S3Config, uri string) (_ *filestore.S3, key string, _ error) {
	if urlCredentials.MatchString(uri) {
		return nil, "", errors.New("a URL cannot hold credentials or a signature; give s3.access_key and s3.secret_key")
	}
	bucket, key, ok := filestore.SplitS3URL(uri)
	if !ok {
		scheme, rest, _ := strings.Cut(uri, "://")
		host, path, _ := strings.Cut(rest, "/")
		origin, err := url.Parse(scheme + "://" + host)
		if err != nil || origin.Scheme != "http" && origin.Scheme != "https" {
			return nil, "", errors.New("the URL must have the form s3://bucket/key or http[s]://host/key")
		}
		if name := origin.Hostname(); config.PathStyle || !strings.Contains(name, ".") || net.ParseIP(name) != nil {
			config.PathStyle = true
			bucket, key, _ = strings.Cut(path, "/")
		} else {
			key = path
			bucket, host, _ = strings.Cut(host, ".")
		}
		if config.Endpoint == "" {
			config.Endpoint = fmt.Sprintf("%s://%s", origin.Scheme, host)
		}
	}
	store, err := filestore.NewS3(config, bucket)
	return store, key, err
}
