// Package hive reads the tables that a Hive metastore describes. Nothing is cached: each statement asks the metastore anew.
package hive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"tidemark/internal/files"
	"tidemark/internal/filestore"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

// Catalog is a metastore, and the means to reach the files of its tables.
type Catalog struct {
	name string
	env  files.Env
	// metastores are tried in turn.
	metastores []string
	s3         filestore.S3Config
	// properties has the others, by their names in lower case.
	properties map[string]string
}

var (
	// knownProperties have an effect, and so do some that start with dfs.
	knownProperties = []string{"type", "hive.metastore.uris", "fs.defaultfs", "hadoop.username"}
	// ignoredPrefixes start those of Doris's that tune what Tidemark does not do.
	ignoredPrefixes = []string{"dfs.", "hive.version", "hive.metastore.type", "hive.recursive_directories", "metadata_refresh_", "use_meta_cache", "file.meta.cache."}
)

// NewCatalog checks a catalog's properties, whose names are in lower case. It connects to nothing.
func NewCatalog(env files.Env, name string, properties map[string]string) (_ *Catalog, err error) {
	c := &Catalog{name: name, env: env, properties: properties}
	if kind := strings.ToLower(properties["type"]); kind != "hms" {
		return nil, sqlerr.New(sqlerr.Unsupported, `a catalog needs the property "type" = "hms"; no other type is supported`)
	}
	var listed []sql.Property
	for key, value := range properties {
		listed = append(listed, sql.Property{Key: key, Value: value})
	}
	if c.s3, listed, err = env.TakeS3(listed); err != nil {
		return nil, err
	}
	if c.s3 != (filestore.S3Config{}) {
		if err := c.s3.Check(); err != nil {
			return nil, err
		}
	}
	for _, property := range listed {
		if err := checkProperty(property); err != nil {
			return nil, err
		}
	}
	for uri := range strings.SplitSeq(properties["hive.metastore.uris"], ",") {
		parsed, err := url.Parse(strings.TrimSpace(uri))
		if err != nil || parsed.Scheme != "thrift" || parsed.Hostname() == "" || parsed.User != nil {
			return nil, errors.New("the property hive.metastore.uris must list one or more of thrift://host:port")
		}
		c.metastores = append(c.metastores, net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), "9083")))
	}
	return c, nil
}

func checkProperty(property sql.Property) error {
	startsIt := func(prefix string) bool { return strings.HasPrefix(property.Key, prefix) }
	switch {
	case strings.Contains(property.Key, "authentication") && strings.EqualFold(property.Value, "simple"):
	case strings.Contains(property.Key, "authentication"), strings.Contains(property.Key, "kerberos"), strings.Contains(property.Key, "sasl"):
		return sqlerr.New(sqlerr.Unsupported, "%s: Kerberos and SASL are not supported", property.Key)
	case !slices.Contains(knownProperties, property.Key) && !slices.ContainsFunc(ignoredPrefixes, startsIt):
		return fmt.Errorf("a catalog has no property '%s'%s", property.Key, sqlerr.Suggestion(property.Key, knownProperties))
	}
	return nil
}

// sources finds the places that the locations of one scan name, and connects to each once.
type sources struct {
	*Catalog
	ctx   context.Context
	known map[string]filestore.Source
}

// locate returns the name of a location's folder, without a final slash, in its source. A location is not escaped as a URL is.
func (s *sources) locate(location string) (source filestore.Source, folder string, err error) {
	location = strings.TrimSuffix(location, "/")
	if strings.HasPrefix(location, "/") {
		location = cmp.Or(strings.TrimSuffix(s.properties["fs.defaultfs"], "/"), "file://") + location
	}
	scheme, rest, _ := strings.Cut(location, ":")
	authority, folder := "", rest
	if rest, has := strings.CutPrefix(rest, "//"); has {
		authority, folder, _ = strings.Cut(rest, "/")
		folder = "/" + folder
	}
	bucket, key, isS3 := filestore.SplitS3URL(location)
	if isS3 {
		folder = key
	}
	if source = s.known[scheme+":"+authority]; source != nil {
		return source, folder, nil
	}
	switch {
	case isS3:
		source, err = filestore.NewS3(s.s3, bucket)
	case scheme == "file":
		source = s.env.Root
	case scheme == "hdfs":
		source, err = s.dialHDFS(authority)
	default:
		err = errors.New("only S3, HDFS and local paths are supported")
	}
	if err != nil {
		return nil, "", fmt.Errorf("the location %s: %w", location, err)
	}
	s.known[scheme+":"+authority] = source
	return source, folder, nil
}

func (s *sources) dialHDFS(authority string) (filestore.Source, error) {
	authority = cmp.Or(authority, strings.Trim(strings.TrimPrefix(s.properties["fs.defaultfs"], "hdfs:"), "/"))
	if authority == "" {
		return nil, errors.New("it names no host, and the catalog has no fs.defaultFS")
	}
	return filestore.DialHDFS(s.ctx, authority, s.nameNodes(authority), cmp.Or(s.properties["hadoop.username"], "hadoop"))
}

// nameNodes returns the addresses of a name service, or else that of a host.
func (c *Catalog) nameNodes(authority string) (addresses []string) {
	service := strings.ToLower(authority)
	for node := range strings.SplitSeq(strings.ToLower(c.properties["dfs.ha.namenodes."+service]), ",") {
		if address := c.properties["dfs.namenode.rpc-address."+service+"."+strings.TrimSpace(node)]; address != "" {
			addresses = append(addresses, address)
		}
	}
	if addresses != nil {
		return addresses
	}
	if _, _, err := net.SplitHostPort(authority); err != nil {
		authority += ":8020"
	}
	return []string{authority}
}
