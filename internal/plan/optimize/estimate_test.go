package optimize_test

import (
	"math"
	"testing"

	"tidemark/internal/plan/bind"
	"tidemark/internal/plan/optimize"
)

func TestEstimates(t *testing.T) {
	const where = "SELECT id FROM mid WHERE "
	for query, want := range map[string]float64{
		where + "id = 5":                                   1,
		where + "n = 5":                                    1000,
		where + "n <> 5":                                   99_000,
		where + "n IN (1, 2, 3)":                           3000,
		where + "n NOT IN (1, 2, 3)":                       97_000,
		where + "n >= 20 AND n < 30":                       10_000,
		where + "n < 10 OR n >= 90":                        20_000,
		where + "n > 500":                                  1000, // it may have been written since
		where + "n < 50 AND day < '1970-01-11'":            500,
		where + "n < 50 OR day < '1970-04-11'":             55_000,
		where + "s IS NULL":                                3000,
		where + "n IS NULL":                                1,
		where + "s LIKE '%x%'":                             10_000,
		where + "s NOT LIKE '%x%'":                         90_000,
		where + "month(day) = 2":                           8333,
		where + "year(day) = 1971":                         36_500,
		where + "n IN (SELECT id FROM tiny WHERE id < 10)": 10_000,
		where + "NOT EXISTS (SELECT 1 FROM tiny WHERE tiny.id = mid.n AND tiny.id < 30)": 70_000,

		"SELECT n FROM big GROUP BY n":                                                         100,
		"SELECT year(day) FROM big GROUP BY 1":                                                 3,
		"SELECT n FROM big WHERE n < 10 GROUP BY n":                                            10,
		"SELECT n FROM big WHERE day = '1970-01-05' GROUP BY n":                                100,
		"SELECT n FROM big GROUP BY n, day":                                                    100_000,
		"SELECT tiny.n FROM big JOIN tiny ON big.n = tiny.id GROUP BY tiny.id, tiny.n, tiny.s": 100,

		"SELECT 1 FROM big JOIN mid ON big.ref = mid.id":                    10_000_000,
		"SELECT 1 FROM big JOIN mid ON big.ref = mid.id WHERE mid.n = 1":    100_000,
		"SELECT 1 FROM big LEFT JOIN mid ON big.ref = mid.id AND mid.n = 1": 10_000_000,
		// Filters on other columns leave two samples of the keys, not one within the other.
		"SELECT 1 FROM mid a JOIN mid b USING (id) WHERE a.n = 1 AND b.n < 10": 100,
		// Each row of big refers to one of mid, by two columns.
		"SELECT 1 FROM big JOIN mid ON big.ref = mid.ref AND big.day = mid.day": 10_000_000,
	} {
		env := testEnv()
		planned, err := bind.Select(env, parseSelect(t, query))
		if err != nil {
			t.Fatalf("%s: %v", query, err)
		}
		if got := optimize.NewEstimator(env, planned.Root).Rows(planned.Root); math.Abs(got/want-1) > 0.02 {
			t.Errorf("%s: got %.0f rows, want %.0f", query, got, want)
		}
	}
}

func TestQueryWithoutJoinsAsksForNoStatistics(t *testing.T) {
	env := testEnv()
	env.RowCount, env.ColumnStats = nil, nil
	for _, query := range []string{"SELECT * FROM big WHERE id = 1", "SELECT n, count(*) FROM big GROUP BY n ORDER BY 2 LIMIT 1"} {
		if _, err := bind.Select(env, parseSelect(t, query)); err != nil {
			t.Errorf("%s: %v", query, err)
		}
	}
}
