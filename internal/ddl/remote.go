package ddl

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"math"
	"path"
	"strconv"
	"strings"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/filestore"
	"tidemark/internal/sql"
)

// DefineRemote returns the change that a statement makes, and whether the connection of what it defines is to be tested.
func DefineRemote(in *catalog.Catalog, define *sql.DefineRemote, zone *time.Location) (change catalog.Change, tests bool, err error) {
	r := &catalog.RemoteChange{Verb: define.Verb, Kind: define.Kind}
	change = catalog.Change{Action: catalog.ChangeRemote, Name: define.Name, Lenient: define.Lenient, Remote: r}
	if define.Verb == sql.Drop {
		return change, false, nil
	}
	if _, err := propertyMap(define.Properties); err != nil {
		return change, false, err
	}
	if err := CheckName(string(define.Kind), define.Name); err != nil {
		return change, false, err
	}
	switch define.Kind {
	case sql.Resource:
		if r.Resource, err = toEdit(in.Remote.Resources, define); err == nil {
			tests, err = setResource(r.Resource, define)
		}
	case sql.StoragePolicy:
		if r.Policy, err = toEdit(in.Remote.Policies, define); err == nil {
			err = setPolicy(r.Policy, define, zone)
		}
	default:
		if r.Repository, err = toEdit(in.Remote.Repositories, define); err == nil {
			tests, err = true, setRepository(r.Repository, define)
		}
	}
	return change, tests, err
}

// toEdit returns a copy of what a statement alters, or a new value.
func toEdit[T any](all map[string]*T, define *sql.DefineRemote) (*T, error) {
	if define.Verb == sql.Create {
		return new(T), nil
	}
	found, err := catalog.FindRemote(define.Kind, all, define.Name)
	if err != nil {
		return nil, err
	}
	return new(*found), nil
}

// withAccess returns the settings of S3 after some properties, under their usual names. Other takes those that are not such.
func withAccess(access map[string]string, list []sql.Property, other func(key, value string) error) (map[string]string, error) {
	config, _ := filestore.ParseS3(access) // it is empty or has been checked
	for _, given := range list {
		known, err := config.Set(given.Key, given.Value)
		if !known {
			err = other(strings.ToLower(given.Key), given.Value)
		}
		if err != nil {
			return nil, err
		}
	}
	next := map[string]string{
		"s3.endpoint": config.Endpoint, "s3.region": config.Region, "use_path_style": strconv.FormatBool(config.PathStyle),
		"s3.access_key": config.AccessKey, "s3.secret_key": config.SecretKey, "s3.session_token": config.SessionToken,
	}
	maps.DeleteFunc(next, func(_, value string) bool { return value == "" })
	if err := checkFixed("s3.endpoint", access != nil, access["s3.endpoint"], config.Endpoint); err != nil {
		return nil, err
	}
	_, err := filestore.ParseS3(next)
	return next, err
}

func checkFixed(key string, exists bool, before, after string) error {
	if exists && before != after {
		return fmt.Errorf("property '%s' says where the data is, and cannot be changed", key)
	}
	return nil
}

func setResource(r *catalog.Resource, define *sql.DefineRemote) (tests bool, err error) {
	before, exists := *r, define.Verb == sql.Alter
	typed, tests := exists, true
	r.Access, err = withAccess(r.Access, define.Properties, func(key, value string) error {
		switch key {
		case "type":
			typed = strings.EqualFold(value, "s3")
		case "s3.bucket", "aws_bucket":
			r.Bucket = value
		case "s3.root.path", "aws_root_path":
			r.Root = strings.Trim(path.Clean("/"+value), "/")
		case "s3_validity_check":
			return inProperty(key, value, setFlag(&tests, value))
		case "aws_max_connections", "aws_request_timeout_ms", "aws_connection_timeout_ms":
		default:
			return fmt.Errorf("unknown resource property '%s'", key)
		}
		return nil
	})
	switch {
	case !typed && (err == nil || exists):
		return false, errors.New("a resource needs the property 'type' = 's3'")
	case err != nil:
		return false, err
	case r.Bucket == "":
		return false, errors.New("the property s3.bucket is required")
	case !exists:
		r.Name, r.Folder = define.Name, path.Join(r.Root, "tidemark-"+strings.ToLower(rand.Text()))+"/"
	}
	return tests, cmp.Or(checkFixed("s3.bucket", exists, before.Bucket, r.Bucket), checkFixed("s3.root.path", exists, before.Root, r.Root))
}

func inProperty(key, value string, err error) error {
	if err != nil {
		return propertyError(key, value, err)
	}
	return nil
}

func setPolicy(p *catalog.StoragePolicy, define *sql.DefineRemote, zone *time.Location) (err error) {
	resource, times := p.Resource, 0
	for _, given := range define.Properties {
		switch given.Key {
		case "storage_resource":
			p.Resource = given.Value
		case "cooldown_ttl":
			p.TTL, err = parseTTL(given.Value)
			p.At, times = time.Time{}, times+1
		case "cooldown_datetime":
			if p.At, err = time.ParseInLocation(time.DateTime, given.Value, zone); err != nil || p.At.Unix() < 0 {
				err = errors.New("expected a time from 1970 on, such as 2026-01-31 00:00:00")
			}
			p.At, p.TTL, times = p.At.UTC(), 0, times+1
		default:
			return fmt.Errorf("unknown storage policy property '%s'", given.Key)
		}
		if err != nil {
			return propertyError(given.Key, given.Value, err)
		}
	}
	switch p.Name = define.Name; {
	case p.Resource == "":
		return errors.New("a storage policy needs the property 'storage_resource'")
	case times > 1 || times == 0 && define.Verb == sql.Create:
		return errors.New("a storage policy needs either 'cooldown_ttl' or 'cooldown_datetime'")
	}
	return checkFixed("storage_resource", define.Verb == sql.Alter, resource, p.Resource)
}

var ttlUnits = map[string]time.Duration{
	"": time.Second, "s": time.Second, "m": time.Minute, "h": time.Hour, "hour": time.Hour, "d": 24 * time.Hour, "day": 24 * time.Hour,
}

func parseTTL(value string) (time.Duration, error) {
	suffix := strings.TrimLeft(value, "0123456789")
	unit, known := ttlUnits[strings.ToLower(strings.TrimSpace(suffix))]
	count, err := strconv.ParseInt(strings.TrimSuffix(value, suffix), 10, 64)
	if !known || err != nil || count > int64(math.MaxInt64/unit) {
		return 0, errors.New("expected a whole number of seconds, or one and then m, h or d, such as 30d")
	}
	return time.Duration(count) * unit, nil
}

func setRepository(r *catalog.Repository, define *sql.DefineRemote) (err error) {
	if define.Verb == sql.Create {
		r.Name, r.Location, r.Local, r.ReadOnly = define.Name, define.Location, define.Local, define.ReadOnly
	}
	switch _, _, isURL := filestore.SplitS3URL(r.Location); {
	case r.Local && define.Verb == sql.Alter:
		return fmt.Errorf("repository '%s' is a local folder, and has no properties", r.Name)
	case r.Local && (r.Location == "" || isURL):
		return errors.New("the location must be a folder under the file root")
	case r.Local:
		return nil
	case !isURL:
		return errors.New("the location must have the form s3://bucket/path")
	}
	r.Access, err = withAccess(r.Access, define.Properties, func(key, _ string) error {
		return fmt.Errorf("unknown repository property '%s'", key)
	})
	return err
}
