// Package hivetest is a stand-in for a Hive metastore: the Thrift service that is generated from Hive's own
// definition, answering from tables that a test describes.
package hivetest

import (
	"cmp"
	"context"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/thrift/lib/go/thrift"
	api "github.com/beltran/gohive/hive_metastore"
)

// Format is an input format and its SerDe.
type Format struct{ Input, SerDe string }

// The usual formats.
var (
	Text    = Format{"org.apache.hadoop.mapred.TextInputFormat", "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe"}
	OpenCSV = Format{Text.Input, "org.apache.hadoop.hive.serde2.OpenCSVSerde"}
	JSON    = Format{Text.Input, "org.apache.hive.hcatalog.data.JsonSerDe"}
	ORC     = Format{"org.apache.hadoop.hive.ql.io.orc.OrcInputFormat", "org.apache.hadoop.hive.ql.io.orc.OrcSerde"}
	Parquet = Format{"org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat", "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe"}
)

// Table lists its Columns and Keys as "name type; name type".
type Table struct {
	Database, Name, Location string
	Columns, Keys            string
	Format                   Format
	Parameters               map[string]string
	Partitions               []Partition
}

// Partition has the table's format, and a folder of its Name in the table's, unless it says otherwise.
type Partition struct {
	Name     string
	Values   []string
	Location string
	Format   Format
}

// Metastore stops when its test ends.
type Metastore struct {
	URI string

	mu        sync.Mutex
	tables    map[string]map[string]Table
	described []string
}

// Start starts an empty metastore, which lacks the given calls, as some versions do.
func Start(t testing.TB, lacking ...string) *Metastore {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	m := &Metastore{URI: "thrift://" + listener.Addr().String(), tables: map[string]map[string]Table{}}
	t.Cleanup(func() { _ = listener.Close() })
	processor := api.NewThriftHiveMetastoreProcessor(service{m: m})
	for _, call := range lacking {
		delete(processor.ProcessorMap(), call)
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn, processor)
		}
	}()
	return m
}

func serve(conn net.Conn, processor thrift.TProcessor) {
	defer conn.Close()
	protocol := thrift.NewTBinaryProtocolConf(thrift.NewStreamTransportRW(conn), nil)
	for {
		more, err := processor.Process(context.Background(), protocol, protocol)
		if !more && (err == nil || err.TExceptionType() != thrift.TExceptionTypeApplication) {
			return
		}
	}
}

// Put adds or replaces a table.
func (m *Metastore) Put(table Table) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.tables[table.Database] == nil {
		m.tables[table.Database] = map[string]Table{}
	}
	m.tables[table.Database][table.Name] = table
}

// TakeDescribed returns the names of the partitions that were asked for since the last call.
func (m *Metastore) TakeDescribed() (names []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	names, m.described = m.described, nil
	return names
}

// service has only the calls that Tidemark makes.
type service struct {
	api.ThriftHiveMetastore
	m *Metastore
}

func (s service) GetAllDatabases(context.Context) ([]string, error) {
	s.m.mu.Lock()
	defer s.m.mu.Unlock()
	return slices.AppendSeq([]string{}, maps.Keys(s.m.tables)), nil
}

func (s service) GetAllTables(_ context.Context, database string) ([]string, error) {
	s.m.mu.Lock()
	defer s.m.mu.Unlock()
	return slices.AppendSeq([]string{}, maps.Keys(s.m.tables[database])), nil
}

func (s service) GetDatabase(ctx context.Context, name string) (*api.Database, error) {
	if tables, _ := s.GetAllTables(ctx, name); len(tables) == 0 {
		return nil, &api.NoSuchObjectException{Message: name}
	}
	return &api.Database{Name: name}, nil
}

func (s service) find(database, name string) (Table, error) {
	s.m.mu.Lock()
	defer s.m.mu.Unlock()
	table, exists := s.m.tables[database][name]
	if !exists {
		return table, &api.NoSuchObjectException{Message: database + "." + name + " table not found"}
	}
	return table, nil
}

func fields(list string) (columns []*api.FieldSchema) {
	for column := range strings.FieldsFuncSeq(list, func(c rune) bool { return c == ';' }) {
		name, kind, _ := strings.Cut(strings.TrimSpace(column), " ")
		columns = append(columns, &api.FieldSchema{Name: name, Type: kind})
	}
	return columns
}

func (t Table) storage(location string, format Format) *api.StorageDescriptor {
	serde := &api.SerDeInfo{SerializationLib: format.SerDe, Parameters: map[string]string{"serialization.format": "1"}}
	return &api.StorageDescriptor{Cols: fields(t.Columns), Location: location, InputFormat: format.Input, SerdeInfo: serde}
}

func (s service) GetTable(_ context.Context, database, name string) (*api.Table, error) {
	t, err := s.find(database, name)
	return &api.Table{
		DbName: database, TableName: name, TableType: "EXTERNAL_TABLE", Parameters: t.Parameters,
		Sd: t.storage(t.Location, t.Format), PartitionKeys: fields(t.Keys),
	}, err
}

func (s service) GetTableReq(ctx context.Context, request *api.GetTableRequest) (*api.GetTableResult_, error) {
	table, err := s.GetTable(ctx, request.DbName, request.TblName)
	return &api.GetTableResult_{Table: table}, err
}

func (s service) GetPartitionNames(_ context.Context, database, name string, _ int16) ([]string, error) {
	t, err := s.find(database, name)
	names := []string{}
	for _, partition := range t.Partitions {
		names = append(names, partition.Name)
	}
	return names, err
}

func (s service) GetPartitionsByNames(_ context.Context, database, name string, names []string) ([]*api.Partition, error) {
	t, err := s.find(database, name)
	found := []*api.Partition{}
	for _, p := range t.Partitions {
		if slices.Contains(names, p.Name) {
			found = append(found, &api.Partition{Values: p.Values, Sd: t.storage(cmp.Or(p.Location, t.Location+"/"+p.Name), cmp.Or(p.Format, t.Format))})
		}
	}
	s.m.mu.Lock()
	defer s.m.mu.Unlock()
	s.m.described = append(s.m.described, names...)
	return found, err
}
