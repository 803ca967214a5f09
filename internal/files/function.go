package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	"tidemark/internal/filestore"
	"tidemark/internal/format"
	"tidemark/internal/format/columnar"
	"tidemark/internal/format/json"
	"tidemark/internal/load"
	"tidemark/internal/sql"
	"tidemark/internal/sql/parse"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// The properties of local() and s3() that mean what they do in a load.
var loadProperties = []string{
	"column_separator", "compress_type", "empty_field_as_null", "enclose", "escape", "format", "fuzzy_parse", "json_root", "jsonpaths",
	"line_delimiter", "num_as_string", "read_json_by_line", "skip_lines", "strip_outer_array", "trim_double_quotes",
}

var formatNames = []string{"csv", "csv_with_names", "csv_with_names_and_types", "json", "parquet", "orc"}

// call is the properties of local() or s3().
type call struct {
	source  filestore.Source
	pattern string
	layout  Layout
	keys    []format.Field
	// declared is nil unless csv_schema is given.
	declared []format.Field
}

// Function finds the files of local() or s3(), and takes the columns from the first that has any.
func Function(ctx context.Context, env Env, function *sql.TableFunction) (*Table, error) {
	c, err := env.parseCall(function)
	if err != nil {
		return nil, fmt.Errorf("%s(): %w", function.Name, err)
	}
	found, err := c.find(ctx)
	if err != nil {
		return nil, err
	}
	t := &Table{Env: env, Title: fmt.Sprintf("%s files=%d", c.source.URL(c.pattern), len(found)), Columns: c.declared, Keys: c.keys}
	t.Find = func(_ context.Context, prune Pruner) (kept []File, _ error) {
		keys := make([][]types.Value, len(found))
		for i := range found {
			keys[i] = found[i].Keys
		}
		wanted, err := prune(keys)
		for i := range wanted {
			if wanted[i] {
				kept = append(kept, found[i])
			}
		}
		return kept, err
	}
	return t, t.infer(ctx, found)
}

func (env *Env) parseCall(function *sql.TableFunction) (c *call, err error) {
	c = &call{source: env.Root}
	properties, pathName := function.Properties, "file_path"
	var config filestore.S3Config
	if function.Name == "s3" {
		pathName = "uri"
		if config, properties, err = env.TakeS3(properties); err != nil {
			return nil, err
		}
	}
	options := load.NewOptions()
	options.Format = ""
	for _, property := range properties {
		switch name := strings.ToLower(property.Key); {
		case name == pathName:
			c.pattern = property.Value
		case name == "path_partition_keys":
			c.keys = textFields(property.Value)
		case name == "csv_schema":
			c.declared, err = parseSchema(property.Value)
			c.layout.IgnoresHeader = true
		case name == "format":
			_, err = load.OneOf(property.Value, formatNames...)
			options.Format = strings.ToLower(property.Value)
		case name == "backend_id", name == "shared_storage":
		case slices.Contains(loadProperties, name):
			if _, err = options.Set(name, property.Value); name == "compress_type" && property.Value != "" {
				c.layout.Codec = &options.Compression
			}
		default:
			known := slices.Concat(loadProperties, []string{pathName, "path_partition_keys", "csv_schema"})
			return nil, fmt.Errorf("there is no property '%s'%s", property.Key, sqlerr.Suggestion(name, known))
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", property.Key, err)
		}
	}
	if c.pattern == "" {
		return nil, fmt.Errorf("the property '%s' is required", pathName)
	}
	if err := c.setFormat(&options); err != nil || function.Name != "s3" {
		return c, err
	}
	c.source, c.pattern, err = OpenS3(config, c.pattern)
	return c, err
}

func (c *call) setFormat(options *load.Options) (err error) {
	if options.Format == "" {
		return fmt.Errorf("the property 'format' is required: use %s", strings.Join(formatNames, " or "))
	}
	if err := options.Validate(); err != nil {
		return err
	}
	c.layout.Format, err = options.NewFormat()
	switch f := c.layout.Format.(type) {
	case json.Format:
		f.DiscoversOneRow = true
		c.layout.Format = f
		if f.Paths != "" && c.declared != nil {
			return errors.New("csv_schema and jsonpaths cannot both be given")
		}
	case columnar.FileFormat:
		if c.declared != nil {
			return errors.New("csv_schema needs a text format")
		}
	}
	return err
}

func textFields(names string) (fields []format.Field) {
	for name := range strings.SplitSeq(names, ",") {
		if name = strings.TrimSpace(name); name != "" {
			fields = append(fields, format.Field{Name: name, Type: types.Of(types.String)})
		}
	}
	return fields
}

// parseSchema reads name:type;name:type.
func parseSchema(text string) (fields []format.Field, _ error) {
	for entry := range strings.SplitSeq(strings.TrimRight(text, "; "), ";") {
		name, typeText, _ := strings.Cut(entry, ":")
		t, err := parse.Type(typeText)
		if name = strings.TrimSpace(name); err != nil || name == "" || t.Kind.IsSketch() {
			return nil, fmt.Errorf("%s is not of the form name:type, with a type that text can have", types.Quote(entry))
		}
		fields = append(fields, format.Field{Name: name, Type: t})
	}
	return fields, nil
}

func (c *call) find(ctx context.Context) (files []File, _ error) {
	matches, err := filestore.Glob(ctx, c.source, c.pattern)
	if err != nil {
		return nil, err
	} else if len(matches) == 0 {
		return nil, fmt.Errorf("no file matches %s", c.source.URL(c.pattern))
	}
	for _, match := range matches {
		file := File{File: match, Source: c.source, Layout: &c.layout}
		if match.Size == 0 { // such as _SUCCESS, which lies in no partition
			continue
		}
		for _, key := range c.keys {
			value, found := folderValue(match.Name, key.Name)
			if !found {
				return nil, fmt.Errorf("%s lies in no folder that starts with '%s='", file.url(), key.Name)
			}
			file.Keys = append(file.Keys, value)
		}
		files = append(files, file)
	}
	return files, nil
}

// folderValue finds the innermost folder that is named key=value.
func folderValue(name, key string) (_ types.Value, found bool) {
	parts := strings.Split(name, "/")
	for _, folder := range slices.Backward(parts[:len(parts)-1]) {
		if written, value, isPair := strings.Cut(folder, "="); isPair && strings.EqualFold(written, key) {
			return KeyText(value), true
		}
	}
	return types.Value{}, false
}

// NullKey is how Hive spells the value NULL of a partition's key.
const NullKey = "__HIVE_DEFAULT_PARTITION__"

// KeyText reads a partition's value as Hive spells it in a folder's name.
func KeyText(spelt string) types.Value {
	if spelt == NullKey {
		return types.NullValue()
	}
	if text, err := url.PathUnescape(spelt); err == nil {
		return types.Value{Bytes: text}
	}
	return types.Value{Bytes: spelt}
}

// GuessRows estimates the rows in so many bytes of files.
func GuessRows(bytes int64, columns int) int64 {
	const fieldBytes = 8
	return bytes / int64(fieldBytes*max(columns, 1))
}

// infer sets the columns, unless they are declared, and the estimate of rows.
func (t *Table) infer(ctx context.Context, found []File) error {
	var bytes int64
	for _, file := range found {
		bytes += file.Size
	}
	for i := 0; i < len(found) && len(t.Columns) == 0; i++ {
		if err := t.takeColumns(ctx, &found[i]); err != nil {
			return fmt.Errorf("reading %s: %w", found[i].url(), err)
		}
		for group := 0; t.sample != nil && group < t.sample.Groups(); group++ {
			t.EstimatedRows += int64(float64(t.sample.Rows(group)) * float64(bytes) / float64(found[i].Size))
		}
	}
	if len(t.Columns) == 0 { // there are no rows either
		t.Columns = textFields("c1")
	}
	if t.onlySampled = len(found) == 1; t.sample == nil {
		t.EstimatedRows = GuessRows(bytes, len(t.Columns))
	}
	return t.checkNames()
}

func (t *Table) takeColumns(ctx context.Context, f *File) error {
	account := t.Budget.NewAccount()
	defer account.Close()
	if kind, isColumnar := f.Layout.Format.(columnar.FileFormat); isColumnar {
		data, err := openRandom(ctx, f)
		if err != nil {
			return err
		}
		defer data.Close()
		if t.sample, err = kind.OpenFile(io.NewSectionReader(data, 0, f.Size), account); err == nil {
			t.Columns, t.sampled = t.sample.Fields(), f.Name
		}
		return err
	}
	s, err := openStream(ctx, f, account)
	if err != nil {
		return err
	}
	defer s.Close()
	fields, err := s.Discover()
	for _, field := range named(fields) { // a type that fits the first rows might not fit the rest
		t.Columns = append(t.Columns, format.Field{Name: field.Name, Type: types.Of(types.String)})
	}
	return err
}

// checkNames refuses a name that repeats.
func (t *Table) checkNames() error {
	seen := map[string]bool{}
	for i, field := range slices.Concat(t.Columns, t.Keys) {
		name := strings.ToLower(field.Name)
		if seen[name] && i >= len(t.Columns) {
			return sqlerr.New(sqlerr.DuplicateColumn, "path_partition_keys names '%s', which is a column already; leave it out", field.Name)
		} else if seen[name] {
			return sqlerr.New(sqlerr.DuplicateColumn, "Duplicate column name '%s' in %s", field.Name, t.Title)
		}
		seen[name] = true
	}
	return nil
}
