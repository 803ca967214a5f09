package aggregate

import (
	"math"
	"unsafe"

	"github.com/influxdata/tdigest"

	"tidemark/internal/vector"
	"tidemark/internal/vector/order"
)

// digests collects values as percentiles does, and folds a group's into its centroids whenever there
// are many. So a small group costs little and is exact. One t-digest does the folding for all groups,
// because a t-digest is large, and changes when it is read.
type digests struct {
	percentiles
	centroids   lists[tdigest.Centroid]
	compression float64
	digester    digester
}

// digester is the memory for folding.
type digester struct {
	*tdigest.TDigest
	ranks  vector.Vector
	sorter order.Sorter
}

func (d *digests) Grow(n int) {
	d.percentiles.Grow(n)
	d.centroids.Grow(n)
}

func (d *digests) Size() int {
	size := d.percentiles.Size() + d.centroids.Size()
	if d.digester.TDigest != nil {
		const centroidsPerCompression = 12
		size += int(d.compression) * centroidsPerCompression * int(unsafe.Sizeof(tdigest.Centroid{}))
		size += cap(d.digester.sorter.Rows) * (order.BytesPerRow + 8)
	}
	return size
}

// load makes digest hold all of a group. The t-digest sorts slowly, so it gets the values in clusters,
// of half the size that it would give them itself.
func (d *digests) load(digest *digester, group uint32) {
	if digest.TDigest == nil {
		digest.TDigest = tdigest.NewWithCompression(d.compression)
	}
	digest.Reset()
	ranks, centroids := d.of[group], d.centroids.of[group]
	copy(digest.ranks.ResetInt64s(len(ranks)), ranks)
	digest.sorter.Sort([]order.Key{{Column: &digest.ranks}}, len(ranks))
	for rest := digest.sorter.Rows; len(rest) > 0; {
		size := math.Sqrt(float64(len(rest))*float64(len(ranks)-len(rest))) * math.Pi / 2 / d.compression
		cluster := rest[:min(max(int(size), 1), len(rest))]
		rest = rest[len(cluster):]
		first, distances := digestible(ranks[cluster[0]]), 0.0
		for _, row := range cluster {
			distances += digestible(ranks[row]) - first
		}
		for ; len(centroids) > 0 && centroids[0].Mean < first; centroids = centroids[1:] { // in order, which sorts fastest
			digest.AddCentroid(centroids[0])
		}
		digest.Add(first+distances/float64(len(cluster)), float64(len(cluster)))
	}
	for _, centroid := range centroids { // AddCentroidList loses one whenever its buffer fills
		digest.AddCentroid(centroid)
	}
}

// digestible keeps out the infinities, which would turn the means into NaN.
func digestible(rank int64) float64 {
	const limit = math.MaxFloat64 / (1 << 40)
	return min(max(floatOf(rank), -limit), limit)
}

func (d *digests) fold(groups []uint32) {
	limit := valuesPerCompression * int(d.compression)
	for _, group := range groups {
		if len(d.of[group])+len(d.centroids.of[group]) > limit {
			d.load(&d.digester, group)
			d.centroids.set(group, d.digester.Centroids())
			d.set(group, d.of[group][:0])
		}
	}
}

func (d *digests) Add(args []*vector.Vector, groups []uint32) error {
	defer d.fold(groups)
	return d.percentiles.Add(args, groups)
}

func (d *digests) Merge(other State, from, into []uint32) {
	theirs := other.(*digests)
	d.merge(&theirs.lists, from, into)
	d.centroids.merge(&theirs.centroids, from, into)
	d.fold(into)
}

func (d *digests) Finish(dst *vector.Builder, from, to int) error {
	var scratch []int64
	var digest digester
	for group := from; group < to; group++ {
		if len(d.centroids.of[group]) == 0 {
			d.appendExact(dst, d.of[group], &scratch)
			continue
		}
		d.load(&digest, uint32(group))
		dst.AppendFloat(digest.Quantile(d.fraction))
	}
	return nil
}
