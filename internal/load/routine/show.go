package routine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"tidemark/internal/catalog"
	"tidemark/internal/load/kafka"
	"tidemark/internal/sql"
	"tidemark/internal/sql/parse"
	"tidemark/internal/sqlerr"
)

// Columns are those of SHOW ROUTINE LOAD.
var Columns = strings.Fields(`Id Name CreateTime PauseTime EndTime DbName TableName IsMultiTable State DataSourceType CurrentTaskNum
	JobProperties DataSourceProperties CustomProperties Statistic Progress Lag ReasonOfStateChanged ErrorLogUrls OtherMsg User Comment
	ComputeGroup FirstErrorMsg`)

// Live is what the master knows of a job beside the log.
type Live struct {
	Lag                map[int32]int64
	Fault, FirstReject string
	ErrorLogURLs       []string
}

// Survey returns that for some jobs, by their IDs.
func (s *Scheduler) Survey(ctx context.Context, jobs []*catalog.Job) (map[uint64]Live, error) {
	ids := make([]uint64, len(jobs))
	for i, job := range jobs {
		ids[i] = job.ID
	}
	return s.survey(ctx, ids)
}

func (s *Scheduler) surveyOwn(ctx context.Context, ids []uint64) (map[uint64]Live, error) {
	jobs := slices.DeleteFunc(s.Node.Jobs(), func(job *catalog.Job) bool { return !slices.Contains(ids, job.ID) })
	s.measureLags(ctx, jobs)
	all := make(map[uint64]Live)
	for _, job := range jobs {
		status := s.statusOf(job.ID).view()
		live := Live{Lag: s.Lag(job), Fault: status.fault, FirstReject: status.firstReject}
		for _, id := range status.errorLogs {
			live.ErrorLogURLs = append(live.ErrorLogURLs, s.ErrorLogURL+id)
		}
		all[job.ID] = live
	}
	return all, nil
}

// measureLags asks the brokers of the jobs that are paused, and so are not fetching, where their partitions
// end. One that does not answer soon leaves what was known.
func (s *Scheduler) measureLags(ctx context.Context, jobs []*catalog.Job) {
	const patience, atOnce = time.Second, 16
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var asking errgroup.Group
	asking.SetLimit(atOnce)
	for _, job := range jobs {
		if job.State == catalog.JobPaused && !job.Retrying {
			asking.Go(func() error { return s.measureLag(ctx, job) })
		}
	}
	if err := asking.Wait(); err != nil {
		s.Logger.Debug("a paused job's lag may be out of date", "error", err)
	}
}

func (s *Scheduler) measureLag(ctx context.Context, job *catalog.Job) (err error) {
	defer sqlerr.Recover(&err)
	client, err := connect(ctx, job)
	if err != nil {
		return err
	}
	defer client.Close()
	ends, err := client.Ends(ctx)
	for partition, end := range ends {
		s.statusOf(job.ID).noteEnd(partition, end)
	}
	return err
}

// Lag returns how many messages a job has yet to load, for each partition of which that is known.
func (s *Scheduler) Lag(job *catalog.Job) map[int32]int64 {
	lag, ends := map[int32]int64{}, s.statusOf(job.ID).view().ends
	for partition, text := range startsOf(job) {
		start, _ := kafka.ParseStart(text, time.UTC) // it was checked when it was given
		offset, exact := start.Offset()
		if end, known := ends[partition]; exact && known {
			lag[partition] = max(0, end-offset)
		}
	}
	return lag
}

// Describe returns a text for each of Columns, with times in a zone. A time that has not come is empty.
func Describe(job *catalog.Job, live Live, zone *time.Location) []string {
	when := func(has bool, at time.Time) string {
		if !has {
			return ""
		}
		return at.In(zone).Format(time.DateTime)
	}
	p, tasks := &job.Progress, "0"
	if job.State == catalog.JobRunning {
		tasks = "1"
	}
	var partitions []string
	progress, starts := map[int32]string{}, startsOf(job)
	for _, partition := range slices.Sorted(maps.Keys(starts)) {
		partitions, progress[partition] = append(partitions, strconv.Itoa(int(partition))), starts[partition]
		start, _ := kafka.ParseStart(starts[partition], zone) // it was checked when it was given
		offset, exact := start.Offset()
		if exact && offset == 0 {
			progress[partition] = "OFFSET_ZERO"
		} else if exact {
			progress[partition] = strconv.FormatInt(offset-1, 10)
		}
	}
	source := map[string]string{
		"topic": job.Source[kafka.TopicProperty], "brokerList": job.Source[kafka.BrokersProperty], "currentKafkaPartitions": strings.Join(partitions, ","),
	}
	custom := map[string]string{}
	for name, value := range masked(job.Source) {
		if setting, ofClient := strings.CutPrefix(name, kafka.ClientPrefix); ofClient {
			custom[setting] = value
		}
	}
	lag := map[int32]int64{} // which shows as an object even if it is empty
	maps.Copy(lag, live.Lag)
	statistics := map[string]int64{
		"totalRows": p.Loaded + p.Rejected + p.Unselected, "loadedRows": p.Loaded, "errorRows": p.Rejected, "unselectedRows": p.Unselected,
		"receivedBytes": p.Bytes, "committedTaskNum": p.Batches, "abortedTaskNum": p.FailedBatches,
	}
	return []string{
		strconv.FormatUint(job.ID, 10), job.Name, when(true, job.Created), when(job.State == catalog.JobPaused, job.Since),
		when(job.State.Ended(), job.Since), job.Database, job.Table, strconv.FormatBool(job.Table == ""), string(job.State), "KAFKA", tasks,
		object(shownProperties(job)), object(source), object(custom), object(statistics), object(progress), object(lag),
		job.Reason, strings.Join(live.ErrorLogURLs, ", "), live.Fault, job.Owner.Name, job.Comment, "", live.FirstReject,
	}
}

// startsOf returns where each known partition would be read from now.
func startsOf(job *catalog.Job) map[int32]string {
	starts := make(map[int32]string)
	fixed, _ := kafka.ParsePartitions(job.Source[kafka.PartitionsProperty]) // they were checked when they were given
	for _, partition := range fixed {
		starts[partition] = defaultStartOf(job)
	}
	for partition, offset := range job.Progress.Offsets {
		starts[partition] = strconv.FormatInt(offset, 10)
	}
	maps.Copy(starts, job.Starts)
	return starts
}

func masked(source map[string]string) map[string]string {
	source = maps.Clone(source)
	for name := range source {
		if kafka.IsSecret(name) {
			source[name] = sql.Masked
		}
	}
	return source
}

// shownProperties has a job's clauses under Doris's names for them, and its properties with their defaults.
func shownProperties(job *catalog.Job) map[string]string {
	shown := map[string]string{"format": "csv", "strict_mode": "true", "max_filter_ratio": "1"}
	for _, l := range limits {
		shown[l.name] = strconv.FormatInt(l.initial, 10)
	}
	if clauses, err := parse.LoadClauses(job.Mode, job.Clauses); err == nil {
		shown["merge_type"], shown["column_separator"] = cmp.Or(clauses.MergeType, "APPEND"), cmp.Or(clauses.Separator, "\t")
		if shown["partitions"] = "*"; clauses.Partitions != nil {
			shown["partitions"] = strings.Join(clauses.Partitions.Names, ",")
		}
		for name, clause := range map[string]string{
			"columnToColumnExpr": "COLUMNS", "precedingFilter": "PRECEDING FILTER", "whereExpr": "WHERE", "delete": "DELETE ON", "sequence_col": "ORDER BY",
		} {
			shown[name] = cmp.Or(clauses.Texts[clause], "*")
		}
	}
	maps.Copy(shown, job.Properties)
	return shown
}

func object[K string | int32, V string | int64](members map[K]V) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(members) // all such maps can be encoded
	return strings.TrimSpace(text.String())
}

// CreateText returns a statement that defines a job as it is now, without its secrets. The partitions that
// it lists start where the job has got to.
func CreateText(job *catalog.Job, mode sql.Mode) string {
	text := "CREATE ROUTINE LOAD " + sql.QuoteName(job.Name)
	if job.Table != "" {
		text += " ON " + sql.QuoteName(job.Table)
	}
	if job.Clauses != "" {
		text += "\n" + job.Clauses
	}
	source, starts := masked(job.Source), startsOf(job)
	if fixed, _ := kafka.ParsePartitions(source[kafka.PartitionsProperty]); fixed != nil {
		var offsets []string
		for _, partition := range fixed {
			offsets = append(offsets, starts[partition])
		}
		source[kafka.OffsetsProperty] = strings.Join(offsets, ",")
	}
	text += "\nPROPERTIES " + propertyList(job.Properties, mode) + "\nFROM KAFKA " + propertyList(source, mode)
	if job.Comment != "" {
		text += "\nCOMMENT " + mode.QuoteString(job.Comment)
	}
	return text
}

func propertyList(properties map[string]string, mode sql.Mode) string {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		lines = append(lines, fmt.Sprintf("  %s = %s", mode.QuoteString(name), mode.QuoteString(properties[name])))
	}
	return "(\n" + strings.Join(lines, ",\n") + "\n)"
}
