package answer

import "testing"

func TestCheck(t *testing.T) {
	check := func(got, want Rows, same bool) {
		t.Helper()
		if err := Check(got, want); (err == nil) != same {
			t.Errorf("Check(%q, %q) = %v", got, want, err)
		}
	}
	check(nil, Rows{}, true)
	check(Rows{{"12.5", "7"}}, Rows{{"12.50", "7.00"}}, true)
	check(Rows{{"0.6666"}, {"0.6667"}}, Rows{{"0.66666667"}, {"0.66666667"}}, true)
	check(Rows{{"0.6668"}}, Rows{{"0.66666667"}}, false)
	check(Rows{{"900719925474099.01"}}, Rows{{"900719925474099.02"}}, false)
	check(Rows{{"7.0"}}, Rows{{"7"}}, false)
	check(Rows{{"2025-03-01 00:00:00.000000"}}, Rows{{"2025-03-01 00:00:00"}}, true)
	check(Rows{{"2025-03-01 00:00:00.000001"}}, Rows{{"2025-03-01 00:00:00"}}, false)
	check(Rows{{Null}}, Rows{{""}}, false)
	check(Rows{{"a.b"}}, Rows{{"a.c"}}, false)
	check(Rows{{"a"}}, Rows{{"a", "b"}}, false)
	check(Rows{{"a"}}, nil, false)
	check(nil, Rows{{"a"}}, false)
}
