package hive

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/thrift/lib/go/thrift"
	api "github.com/beltran/gohive/hive_metastore"

	"tidemark/internal/filestore"
	"tidemark/internal/sqlerr"
)

type client = api.ThriftHiveMetastoreClient

// ask runs some calls on a connection of their own, to the first metastore that answers.
func (c *Catalog) ask(ctx context.Context, calls func(*client) error) (err error) {
	for _, address := range c.metastores {
		err = askAt(ctx, address, calls)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err == nil {
			return nil
		}
		err = fmt.Errorf("the metastore of catalog '%s' at %s: %w", c.name, address, err)
		if fault, ok := errors.AsType[thrift.TException](err); ok && fault.TExceptionType() == thrift.TExceptionTypeCompiled {
			break // it has answered
		}
	}
	return err
}

func askAt(ctx context.Context, address string, calls func(*client) error) error {
	conn, err := filestore.DialWithin(ctx)(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	strict := true
	config := &thrift.TConfiguration{TBinaryStrictRead: &strict, TBinaryStrictWrite: &strict}
	protocol := thrift.NewTBinaryProtocolConf(thrift.NewStreamTransportRW(conn), config)
	return calls(api.NewThriftHiveMetastoreClient(thrift.NewTStandardClient(protocol, protocol)))
}

func isMissing(err error) bool {
	_, missing := errors.AsType[*api.NoSuchObjectException](err)
	return missing
}

// Databases lists the names in order.
func (c *Catalog) Databases(ctx context.Context) (names []string, err error) {
	err = c.ask(ctx, func(m *client) (err error) {
		names, err = m.GetAllDatabases(ctx)
		return err
	})
	slices.Sort(names)
	return names, err
}

// CheckDatabase fails unless the database exists.
func (c *Catalog) CheckDatabase(ctx context.Context, database string) error {
	err := c.ask(ctx, func(m *client) error {
		_, err := m.GetDatabase(ctx, database)
		return err
	})
	if isMissing(err) {
		return sqlerr.New(sqlerr.UnknownDatabase, "Unknown database '%s.%s'", c.name, database)
	}
	return err
}

// Tables lists a database's names in order.
func (c *Catalog) Tables(ctx context.Context, database string) (names []string, err error) {
	if err := c.CheckDatabase(ctx, database); err != nil {
		return nil, err
	}
	err = c.ask(ctx, func(m *client) (err error) {
		names, err = m.GetAllTables(ctx, database)
		return err
	})
	slices.Sort(names)
	return names, err
}

func (c *Catalog) describe(ctx context.Context, database, name string) (table *api.Table, err error) {
	err = c.ask(ctx, func(m *client) error {
		// Hive 4 has only the first of these calls, and versions before 2.3 only the second.
		result, err := m.GetTableReq(ctx, &api.GetTableRequest{DbName: database, TblName: name})
		if refusal, ok := errors.AsType[thrift.TApplicationException](err); ok && refusal.TypeId() == thrift.UNKNOWN_METHOD {
			table, err = m.GetTable(ctx, database, name)
		} else if err == nil {
			table = result.Table
		}
		return err
	})
	if isMissing(err) {
		return nil, sqlerr.New(sqlerr.UnknownTable, "Table '%s.%s.%s' doesn't exist", c.name, database, name)
	}
	return table, err
}
