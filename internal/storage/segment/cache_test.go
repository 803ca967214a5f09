package segment

import (
	"testing"

	"tidemark/internal/memory"
	"tidemark/internal/vector"
)

func TestAFullCacheFollowsItsScans(t *testing.T) {
	page := new(vector.Vector)
	page.ResetInt64s(vector.BatchRows)
	pageBytes := page.Size()
	c := newCache(memory.NewBudget(1 << 30))
	cachedPages := int(c.budget.Limit()) / pageBytes
	scan := func(column []pageSlot) (hits, admitted int) {
		for i := range column {
			slot := &column[i]
			if c.find(slot, Scan) != nil {
				hits++
			} else if c.admitsScanned(slot, Scan, pageBytes) {
				c.add(slot, page, Scan)
				admitted++
			}
		}
		return hits, admitted
	}
	large, small := make([]pageSlot, 3*cachedPages/2), make([]pageSlot, cachedPages/8)
	scan(large)
	scan(large)
	if hits, admitted := scan(large); hits < len(large)/2 || admitted > len(large)/20 {
		t.Errorf("of the %d pages of a scan larger than the cache, %d hit and %d were admitted", len(large), hits, admitted)
	}
	scan(small)
	scan(small)
	if hits, _ := scan(small); hits < len(small)*9/10 {
		t.Errorf("the third scan of %d new pages hit %d", len(small), hits)
	}
}
