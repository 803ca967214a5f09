package routine

import (
	"maps"
	"sync"
)

// maxErrorLogs is how many of a job's latest error logs are listed.
const maxErrorLogs = 3

// status is what is known of a job beside the log, and is lost at a restart. It outlasts the job's epochs.
type status struct {
	mu      sync.Mutex
	current statusView
}

type statusView struct {
	// ends has, for each partition, the offset after the last that could be read at the latest fetch.
	ends map[int32]int64
	// failures counts the tries in a row that have failed, of which the last met fault.
	failures int
	fault    string
	// firstReject is of the latest of errorLogs.
	firstReject string
	errorLogs   []string
}

func (s *status) update(edit func(*statusView)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit(&s.current)
}

func (s *status) view() (view statusView) {
	s.update(func(v *statusView) { view, view.ends = *v, maps.Clone(v.ends) })
	return view
}

func (s *status) forgive() { s.update(func(v *statusView) { v.failures, v.fault = 0, "" }) }

func (s *status) fail(err error) (failures int) {
	s.update(func(v *statusView) {
		v.failures++
		v.fault, failures = err.Error(), v.failures
	})
	return failures
}

func (s *status) noteEnd(partition int32, end int64) {
	s.update(func(v *statusView) {
		if v.ends == nil {
			v.ends = make(map[int32]int64)
		}
		v.ends[partition] = end
	})
}

func (s *status) noteRejects(written Written) {
	s.update(func(v *statusView) {
		v.firstReject, v.errorLogs = written.FirstReject, append(v.errorLogs[max(0, len(v.errorLogs)+1-maxErrorLogs):], written.ErrorLog)
	})
}

// reached reports whether no partition is known to have messages from its offset on.
func (s *status) reached(offsets map[int32]int64) bool {
	ends := s.view().ends
	for partition, offset := range offsets {
		if ends[partition] > offset {
			return false
		}
	}
	return true
}
