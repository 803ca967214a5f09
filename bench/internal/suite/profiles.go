package suite

import (
	"errors"
	"flag"
	"time"

	"tidemark/bench/internal/engine"
)

// profiles says which CPU profiles of Tidemark to save.
type profiles struct {
	first, warm string // files; empty: none
	seconds     uint
}

func (p *profiles) flags(flags *flag.FlagSet) {
	flags.StringVar(&p.warm, "profile", "", "a `file` for Tidemark's CPU profile of further warm runs")
	flags.StringVar(&p.first, "profile-first", "", "a `file` for Tidemark's CPU profile of the first runs")
	flags.UintVar(&p.seconds, "profile-seconds", 3, "the `seconds` that a profile covers")
}

// around saves a profile of work in a file, if one is named. Work that repeats fills the profile's
// time, and is done only for the profile's sake; other work is done once in any case.
func (p *profiles) around(e *engine.Engine, file string, repeats bool, work func() error) error {
	if file == "" || e.Kind != engine.Tidemark {
		if repeats {
			return nil
		}
		return work()
	}
	saved := make(chan error, 1)
	go func() { saved <- e.SaveProfile(file, p.seconds) }()
	time.Sleep(200 * time.Millisecond) // The server does not say when its profiler has started.
	err := work()
	for repeats && err == nil && len(saved) == 0 {
		err = work()
	}
	return errors.Join(err, <-saved)
}
