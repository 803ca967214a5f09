package engine

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/internal/catalog"
	"tidemark/internal/load/kafka/kafkatest"
	"tidemark/internal/load/routine"
	"tidemark/internal/storage"
)

// jobTest is a database with the table t (k INT NOT NULL, v INT), and a Kafka cluster. Its job is called j.
type jobTest struct {
	*testDB
	kafka *kafkatest.Cluster
}

const fromBeginning = `"property.kafka_default_offsets" = "OFFSET_BEGINNING"`

func newJobTest(t *testing.T, partitions int32, brokerOptions []kfake.Opt, clientOptions ...kgo.Opt) jobTest {
	t.Parallel()
	cluster, err := kafkatest.Start(partitions, brokerOptions, clientOptions...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	j := jobTest{openTestDB(t, storage.Tuning{}), cluster}
	j.answer("CREATE TABLE t (k INT NOT NULL, v INT) DUPLICATE KEY(k)")
	return j
}

func (j jobTest) must(err error) {
	j.t.Helper()
	if err != nil {
		j.t.Fatal(err)
	}
}

// definition returns the statement that creates the job, given what comes before FROM and further properties of the source.
func (j jobTest) definition(middle string, source ...string) string {
	source = append(source, fmt.Sprintf(`"kafka_broker_list" = "%s", "kafka_topic" = "%s"`, j.kafka.Brokers(), kafkatest.Topic))
	return fmt.Sprintf("CREATE ROUTINE LOAD j %s FROM KAFKA (%s)", middle, strings.Join(source, ", "))
}

func (j jobTest) create(middle string, source ...string) {
	j.t.Helper()
	_, err := j.run(j.definition(middle, source...))
	j.must(err)
}

func (j jobTest) produce(partition int32, messages ...string) {
	j.t.Helper()
	j.must(j.kafka.Produce(j.t.Context(), partition, messages...))
}

// shown returns a column of SHOW for the newest job.
func (j jobTest) shown(column string) string {
	jobs := j.engine.node.Jobs()
	sink, err := j.run(fmt.Sprintf("SHOW ALL ROUTINE LOAD FOR j WHERE Id = '%d'", jobs[len(jobs)-1].ID))
	j.must(err)
	job := jobs[len(jobs)-1]
	live, err := j.engine.jobs.Survey(j.t.Context(), []*catalog.Job{job})
	j.must(err)
	for i, value := range routine.Describe(job, live[job.ID], time.UTC) {
		if sink.columns[i].Name == column {
			return value
		}
	}
	j.t.Fatalf("there is no column %s", column)
	return ""
}

func (j jobTest) await(want string, get func() (got string, done bool)) {
	j.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if got, done := get(); done {
			return
		} else if time.Now().After(deadline) {
			j.t.Fatalf("got %s\nwant %s\n%s", got, want, j.answer("SHOW ALL ROUTINE LOAD"))
		}
	}
}

func (j jobTest) awaitShown(column, part string) {
	j.t.Helper()
	j.await(part, func() (string, bool) { return j.shown(column), strings.Contains(j.shown(column), part) })
}

func (j jobTest) awaitAnswer(query, want string) {
	j.t.Helper()
	j.await(want, func() (string, bool) {
		got := strings.Join(strings.Fields(j.answer(query)), " ")
		return got, got == want
	})
}

func (j jobTest) awaitKeys(want string) {
	j.t.Helper()
	j.awaitAnswer("SELECT k FROM t ORDER BY k", want)
}

func (j jobTest) refuse(statement, part string) {
	j.t.Helper()
	if _, err := j.run(statement); err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "hunter2") {
		j.t.Errorf("%s: got %v, want %s", statement, err, part)
	}
}

func (j jobTest) restart() {
	j.close()
	j.open()
}

func TestJobLifeCycle(t *testing.T) {
	j := newJobTest(t, 2, nil)
	j.produce(0, "0\t0")
	j.create("ON t")
	j.produce(0, "1\t1", "2\t2\n3\t3")
	j.awaitKeys("1 2 3")
	j.awaitShown("Progress", `{"0":"2","1":"OFFSET_ZERO"}`)
	j.awaitShown("Lag", `{"0":0,"1":0}`)
	j.awaitShown("Statistic", `"errorRows":0,"loadedRows":3,"receivedBytes":10,"totalRows":3`)
	j.refuse(j.definition("ON t"), "already exists")
	j.refuse(`ALTER ROUTINE LOAD FOR j PROPERTIES ("format" = "json")`, "only a paused job")

	j.answer("PAUSE ROUTINE LOAD FOR test.j")
	j.produce(1, `{"k": 4}`, "{\n\"k\": 5\n}")
	j.restart()
	j.awaitShown("State", "PAUSED")
	j.awaitShown("Lag", `{"0":0,"1":2}`)
	j.refuse(`ALTER ROUTINE LOAD FOR j FROM KAFKA ("kafka_partitions" = "7", "kafka_offsets" = "0")`, "does not read partition 7")
	j.answer(`ALTER ROUTINE LOAD FOR j PROPERTIES ("format" = "json"); RESUME ALL ROUTINE LOAD`)
	j.awaitKeys("1 2 3 4 5")
	j.restart()
	j.produce(0, `{"k": 6}`)
	j.awaitKeys("1 2 3 4 5 6")
	j.answer(`PAUSE ALL ROUTINE LOAD; ALTER ROUTINE LOAD FOR j FROM KAFKA ("kafka_partitions" = "1", "kafka_offsets" = "1"); RESUME ROUTINE LOAD FOR j`)
	j.produce(0, `{"k": 7}`)
	j.awaitKeys("1 2 3 4 5 5 6 7")

	j.answer("STOP ROUTINE LOAD FOR j")
	j.awaitAnswer("SHOW ROUTINE LOAD", "")
	j.awaitShown("State", "STOPPED")
	j.refuse("RESUME ROUTINE LOAD FOR j", "has ended")
	j.refuse("PAUSE ROUTINE LOAD FOR other", "no routine load job 'other'")
	j.create("ON t")
	j.answer("DROP TABLE t; CREATE TABLE t (k INT) DUPLICATE KEY(k)")
	j.awaitShown("State", "CANCELLED")
	j.awaitShown("ReasonOfStateChanged", "table 't' was dropped")
}

func TestJobClausesAndShowCreate(t *testing.T) {
	j := newJobTest(t, 1, nil)
	j.answer(`CREATE TABLE u (k INT, v INT) UNIQUE KEY(k) PROPERTIES ("function_column.sequence_type" = "INT")`)
	j.produce(0, "1;put;1;5", "1;put;2;4", "2;put;3;1", "2;del;3;2", "x;note;0;0", "3;put;99;1")
	j.create(`ON u WITH MERGE ORDER BY seq, COLUMNS(k, op, raw, seq, v = raw * 10), DELETE ON op = 'del', COLUMNS TERMINATED BY "\\x3b",
		WHERE v < 900, PRECEDING FILTER op != 'note', PARTITION (u) -- all of it
		`, `"kafka_partitions" = "0"`, `"kafka_offsets" = "OFFSET_BEGINNING"`)
	j.awaitShown("Statistic", `"totalRows":6,"unselectedRows":2`)
	j.awaitAnswer("SELECT * FROM u", "1|10")
	j.awaitShown("JobProperties", `"whereExpr":"v < 900"`)

	again := strings.SplitN(j.answer("SHOW CREATE ROUTINE LOAD FOR j"), "|", 3)[2]
	j.answer("STOP ROUTINE LOAD FOR j")
	j.produce(0, "4;put;4;1")
	j.answer(again)
	j.awaitShown("Statistic", `"totalRows":1,`)
	j.awaitAnswer("SELECT * FROM u ORDER BY k", "1|10 4|40")
}

func TestJobDefinitionsThatAreRefused(t *testing.T) {
	j := newJobTest(t, 1, nil)
	for middle, part := range map[string]string{
		"ON missing":                                           "doesn't exist",
		"ON t WHERE w > 0":                                     "Unknown column 'w'",
		"ON t WHERE k, WHERE v":                                "a second WHERE",
		"ON t PARTITION (p)":                                   "Unknown partition",
		"ON t WITH MERGE":                                      "must be given together",
		"ON t WITH DELETE":                                     "Unique",
		`ON t PROPERTIES ("max_batch_rows" = "10")`:            "from 200000",
		`ON t PROPERTIES ("max_batch_row" = "10")`:             "did you mean max_batch_rows?",
		`ON t PROPERTIES ("format" = "parquet")`:               "use csv or json",
		`ON t PROPERTIES ("format" = "csv", "FORMAT" = "csv")`: "given twice",
	} {
		j.refuse(j.definition(middle), part)
	}
	for source, part := range map[string]string{
		`"kafka_partitions" = "0,0"`: "distinct",
		`"kafka_offsets" = "5"`:      "has 1 entries",
		`"kafka_partitions" = "0,1", "kafka_offsets" = "1,2026-01-02 03:04:05"`:    "all of kafka_offsets",
		`"property.kafka_default_offsets" = "soon"`:                                "not an offset",
		`"property.auto.offset.reset" = "latest"`:                                  "never skips",
		`"property.sasl.pasword" = "hunter2"`:                                      "did you mean property.sasl.password?",
		`"property.sasl.password" "hunter2"`:                                       "syntax error",
		`"property.sasl.password" = hunter2`:                                       "syntax error",
		`"property.sasl.password" = "hunter2"`:                                     "security.protocol with SASL",
		`"property.security.protocol" = "SSL", "property.ssl.key.pem" = "hunter2"`: "no pair",
	} {
		j.refuse(j.definition("ON t", source), part)
	}
	j.awaitAnswer("SHOW ALL ROUTINE LOAD", "")
}

func TestJobErrorLimits(t *testing.T) {
	j := newJobTest(t, 2, nil)
	j.produce(1, "1\t1", "x\t2")
	j.create(`ON t PROPERTIES ("max_error_number" = "1")`, fromBeginning)
	j.awaitKeys("1")
	j.produce(1, "3\t3\n4\ty")
	j.awaitShown("ReasonOfStateChanged", "partition 1, offset 2: column 'v': 'y' is not a valid INT (too many filtered rows: 2 of 4, where max_error_number is 1)")
	j.awaitShown("Progress", `"1":"1"`)
	j.awaitShown("Lag", `"1":1`)
	j.awaitShown("Statistic", `"abortedTaskNum":1`)
	j.awaitKeys("1")
	urls := j.shown("ErrorLogUrls")
	if text, _ := j.session.ErrorLog(urls[strings.LastIndexByte(urls, '=')+1:]); !strings.Contains(text, "src line [4\ty]") {
		t.Errorf("the log at %s is %q", urls, text)
	}

	j.answer(`ALTER ROUTINE LOAD FOR j PROPERTIES ("max_error_number" = "9", "max_filter_ratio" = "0.4"); RESUME ROUTINE LOAD FOR j`)
	j.awaitShown("ReasonOfStateChanged", "1 of 2, where max_filter_ratio is 0.4")
	j.awaitKeys("1")
	j.answer(`ALTER ROUTINE LOAD FOR j PROPERTIES ("max_filter_ratio" = "0.5"); RESUME ROUTINE LOAD FOR j`)
	j.awaitKeys("1 3")
}

func TestJobOfSeveralTables(t *testing.T) {
	j := newJobTest(t, 1, nil)
	j.answer("CREATE TABLE u (k INT, s STRING) UNIQUE KEY(k)")
	j.produce(0, "t|1|1", "u|1|a", "", "u|1|b", "t|2|2")
	j.create(`COLUMNS TERMINATED BY "|"`, fromBeginning)
	j.awaitKeys("1 2")
	j.awaitAnswer("SELECT * FROM u", "1|b")
	j.answer("PAUSE ROUTINE LOAD FOR j")
	j.produce(0, "t|3|3", "later|1", "u|x|c")
	j.answer("RESUME ROUTINE LOAD FOR j")
	j.awaitShown("ReasonOfStateChanged", "partition 0, offset 6: there is no table 'later'")
	j.answer("CREATE TABLE later (k INT) DUPLICATE KEY(k); RESUME ROUTINE LOAD FOR j")
	j.awaitShown("ReasonOfStateChanged", "table 'u': partition 0, offset 7: column 'k'")
	j.awaitAnswer("SELECT count(*) FROM t UNION ALL SELECT count(*) FROM later ORDER BY 1", "0 2")
}

func TestJobOfChangeEvents(t *testing.T) {
	j := newJobTest(t, 1, nil)
	j.answer("CREATE TABLE u (k INT, v INT) UNIQUE KEY(k)")
	j.produce(0, `{"op":"c","after":{"k":1,"v":1}}`, `{"op":"c","after":{"k":2,"v":2}}`, `{"op":"d","before":{"k":1}}`, "",
		`{"op":"u","after":{"k":2,"v":3}}`)
	j.create(`ON u PROPERTIES ("format" = "debezium_json")`, fromBeginning)
	j.awaitShown("Progress", `{"0":"4"}`)
	j.awaitAnswer("SELECT * FROM u", "2|3")
}

func TestJobOrderedByLogPositions(t *testing.T) {
	j := newJobTest(t, 1, nil)
	j.answer(`CREATE TABLE u (k INT, v INT) UNIQUE KEY(k) PROPERTIES ("function_column.sequence_type" = "BIGINT")`)
	j.produce(0, `{"op":"u","after":{"k":1,"v":2},"source":{"lsn":20}}`, `{"op":"c","after":{"k":1,"v":1},"source":{"lsn":10}}`)
	j.create(`ON u ORDER BY __source_position PROPERTIES ("format" = "debezium_json")`, fromBeginning)
	j.awaitShown("Progress", `{"0":"1"}`)
	j.awaitAnswer("SELECT * FROM u", "1|2")
}

// The messages compress so well that one response does not fit one run.
func TestBatchesEndAtTheirRows(t *testing.T) {
	j := newJobTest(t, 1, nil, kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ProducerBatchMaxBytes(64<<10))
	messages := make([]string, 200_001)
	for i := range messages {
		messages[i] = fmt.Sprintf("%d\t1", i)
	}
	messages[200_000] = "bad"
	j.produce(0, messages...)
	j.create(`ON t PROPERTIES ("max_batch_rows" = "200000", "max_batch_interval" = "600")`, fromBeginning)
	j.awaitShown("ReasonOfStateChanged", "offset 200000:")
	j.awaitAnswer("SELECT count(*), count(DISTINCT k) FROM t", "200000|200000")
}

func TestBatchesEndInTimeWhileMessagesKeepComing(t *testing.T) {
	j := newJobTest(t, 1, nil)
	j.create(`ON t PROPERTIES ("max_batch_interval" = "1")`)
	j.await("rows", func() (string, bool) {
		j.produce(0, "1\t1")
		count := j.answer("SELECT count(*) FROM t")
		return count, count != "0"
	})
}

func TestPausingUnderLoadLoadsNothingTwice(t *testing.T) {
	j := newJobTest(t, 3, nil)
	j.create("ON t")
	for round := range 30 {
		j.produce(int32(round%3), fmt.Sprintf("%d\t1", round))
		time.Sleep(time.Duration(round%6) * 25 * time.Millisecond)
		j.answer("PAUSE ROUTINE LOAD FOR j")
		j.awaitShown("Statistic", `"loadedRows":`+j.answer("SELECT count(*) FROM t")+",")
		j.answer("RESUME ROUTINE LOAD FOR j")
	}
	j.awaitShown("Progress", `{"0":"9","1":"9","2":"9"}`)
	j.awaitAnswer("SELECT count(*), count(DISTINCT k) FROM t", "30|30")
}

func TestJobLoadsNestedValues(t *testing.T) {
	j := newJobTest(t, 1, nil)
	j.answer(`CREATE TABLE n (k INT, a ARRAY<INT>, m MAP<STRING, DATE>, s STRUCT<x:INT, y:ARRAY<STRING>>, d JSON, v VARIANT, n INT AS (size(a)))
		UNIQUE KEY(k) AUTO PARTITION BY LIST (k) ()`)
	j.create(`ON n PROPERTIES ("format" = "json", "strict_mode" = "true", "max_error_number" = "5")`, fromBeginning)
	j.produce(0, `{"k": 1, "a": [4, null], "m": {"due": "2031-05-17"}, "s": {"y": ["ebb"]}, "d": {"b": null}, "v": {"p": {"q": 1.50}}}`,
		`{"k": 2, "a": ["high"]}`, `{"k": 3, "a": [], "v": {"p": 7}}`)
	const query = "SELECT k, a, m, s.y, d, v['p'], n FROM n ORDER BY k"
	j.awaitAnswer(query, `1|[4, null]|{"due":"2031-05-17"}|["ebb"]|{"b":null}|{"q":1.50}|2 3|[]|NULL|NULL|NULL|7|0`)
	j.awaitShown("Statistic", `"errorRows":1`)
	j.restart()
	j.produce(0, `{"k": 1, "v": {"p": [true]}}`)
	j.awaitAnswer(query, `1|NULL|NULL|NULL|NULL|[true]|NULL 3|[]|NULL|NULL|NULL|7|0`)
}
