package report

import (
	"testing"

	"tidemark/bench/internal/engine"
)

func TestEachRowIsComparedWithItsOwnBestPeer(t *testing.T) {
	got := Markdown([]Column{
		{Engine: engine.DuckDB, Detail: "v2", Figures: []Figure{{"scan", 30}, {"lookup", 50}}},
		{Engine: engine.Tidemark, Figures: []Figure{{"scan", 10}, {"lookup", 8}, {"drift", 1.1}}},
		{Engine: engine.MariaDB, Figures: []Figure{{"scan", 1500.4}, {"lookup", 4}}},
	})
	want := `|  | DuckDB v2 | Tidemark | MariaDB | best peer / Tidemark |
| --- | ---: | ---: | ---: | ---: |
| scan | 30.0 | 10.0 | 1500 | 3.00x (DuckDB) |
| lookup | 50.0 | 8.00 | 4.00 | 0.50x (MariaDB) |
| drift |  | 1.10 |  |  |
`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
