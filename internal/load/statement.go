package load

import (
	"tidemark/internal/catalog"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// signColumn returns the position of the delete sign.
func (b *binder) signColumn() (int, error) {
	position := b.schema.WithRole(catalog.DeleteSign)
	if position < 0 {
		return 0, sqlerr.New(sqlerr.Unsupported,
			"rows can be deleted only from a Unique Key table, and table '%s' is not one", b.table.Name)
	}
	return position, nil
}

// deleteAll makes every row a tombstone.
func (b *binder) deleteAll() error {
	sign, err := b.signColumn()
	if err != nil {
		return err
	}
	return b.supply(sign, b.addConstant(b.schema.Columns[sign].Type, types.IntValue(1)))
}
