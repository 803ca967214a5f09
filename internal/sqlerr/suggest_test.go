package sqlerr

import "testing"

func TestSuggestion(t *testing.T) {
	known := []string{"id", "depth", "length", "Harbour", "harbours", "marée"}
	for name, want := range map[string]string{
		"elngth": "length", "lngth": "length", "HARBOR": "Harbour", "harbourss": "harbours", "maree": "marée",
		"di": "id", "x": "", "": "", "weather": "",
	} {
		if want != "" {
			want = "; did you mean " + want + "?"
		}
		if got := Suggestion(name, known); got != want {
			t.Errorf("%s gives %q, not %q", name, got, want)
		}
	}
}
