package system

import (
	"math"

	"tidemark/internal/catalog"
	"tidemark/internal/listing"
)

// dataSize is a row of SHOW DATA.
type dataSize struct {
	table, index          string
	bytes, replicas, rows int64
}

func (r *Request) sizeOf(table *catalog.Table) dataSize {
	tablets := table.AllTablets()
	usage := r.Snapshot.UsageOf(tablets...)
	size := dataSize{table: table.Name, index: table.Name, bytes: usage.Bytes, rows: usage.Rows}
	for _, id := range tablets {
		size.replicas += int64(len(r.Catalog.Placement.ReplicasOf(id)))
	}
	return size
}

var (
	dataTableName = listing.Text("TableName", func(d dataSize) string { return d.table })
	dataBytes     = listing.Text("Size", func(d dataSize) string { return sizeText(d.bytes) })
	dataReplicas  = listing.Int("ReplicaCount", func(d dataSize) int64 { return d.replicas })
)

func showData(r *Request) (listing.Listing, error) {
	if r.Target.Name != "" {
		return showTableData(r)
	}
	database, err := r.targetDatabase()
	if err != nil {
		return nil, err
	}
	return listing.New([]listing.Column[dataSize]{dataTableName, dataBytes, dataReplicas}, func(scan *listing.Scan, add func(dataSize)) error {
		total := dataSize{table: "Total"}
		for _, table := range r.storedTables(scan, database, "") {
			size := r.sizeOf(table)
			for _, view := range r.Snapshot.Views(table.Schema) {
				size.bytes += r.Snapshot.ViewUsage(table, view).Bytes
			}
			total.bytes, total.replicas = total.bytes+size.bytes, total.replicas+size.replicas
			add(size)
		}
		add(total)
		// A database has no quota, which the greatest number stands for.
		add(dataSize{table: "Quota", bytes: math.MaxInt64, replicas: math.MaxInt64})
		add(dataSize{table: "Left", bytes: math.MaxInt64 - total.bytes, replicas: math.MaxInt64 - total.replicas})
		return nil
	}), nil
}

func showTableData(r *Request) (listing.Listing, error) {
	_, table, err := r.targetTable()
	if err != nil {
		return nil, err
	}
	return listing.New([]listing.Column[dataSize]{
		dataTableName, listing.Text("IndexName", func(d dataSize) string { return d.index }), dataBytes, dataReplicas,
		listing.Int("RowCount", func(d dataSize) int64 { return d.rows }),
	}, func(_ *listing.Scan, add func(dataSize)) error {
		size := r.sizeOf(table)
		add(size)
		total := dataSize{index: "Total", bytes: size.bytes, replicas: size.replicas, rows: size.rows}
		for _, view := range r.Snapshot.Views(table.Schema) {
			usage := r.Snapshot.ViewUsage(table, view)
			add(dataSize{index: view.Rollup.Name, bytes: usage.Bytes, replicas: size.replicas, rows: usage.Rows})
			total.bytes, total.replicas = total.bytes+usage.Bytes, total.replicas+size.replicas
		}
		add(total)
		return nil
	}), nil
}
