package clients

import (
	"context"
	"testing"
	"time"

	"github.com/open-telemetry/opentelemetry-collector-contrib/exporter/dorisexporter"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/config/configretry"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/exporter/exportertest"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

var (
	traceID = pcommon.TraceID{0: 0xab, 15: 1}
	spanID  = pcommon.SpanID{0: 0xcd, 7: 2}
)

const traceText, spanText = "ab000000000000000000000000000001", "cd00000000000002"

// collector is the OpenTelemetry Collector's exporter for Doris, with a server to write to.
type collector struct {
	*server
	factory  exporter.Factory
	settings exporter.Settings
	config   *dorisexporter.Config
	// moment is of today, since the exporter's tables have a partition for each day around it.
	moment pcommon.Timestamp
	text   string
}

func newCollector(t *testing.T) *collector {
	t.Parallel()
	c := &collector{server: start(t, false), factory: dorisexporter.NewFactory()}
	_, err := c.root.Exec("GRANT SELECT_PRIV, LOAD_PRIV, CREATE_PRIV, ALTER_PRIV ON otel.* TO " + user)
	c.check(err)
	c.settings = exportertest.NewNopSettings(c.factory.Type())
	c.config, _ = c.factory.CreateDefaultConfig().(*dorisexporter.Config)
	c.config.Endpoint, c.config.MySQLEndpoint = "http://"+c.httpAddr, c.mysqlAddr
	c.config.Username, c.config.Password = user, password
	c.config.TimeZone, c.config.HistoryDays, c.config.CreateHistoryDays = "UTC", 7, 2
	// Without a queue and retries, each call returns the outcome of its load.
	c.config.QueueSettings = configoptional.None[exporterhelper.QueueBatchConfig]()
	c.config.BackOffConfig = configretry.BackOffConfig{}
	c.check(c.config.Validate())
	moment := time.Now().UTC().Truncate(time.Second).Add(123456 * time.Microsecond)
	c.moment, c.text = pcommon.NewTimestampFromTime(moment), moment.Format("2006-01-02 15:04:05.000000")
	return c
}

// launch starts an exporter, which creates its tables.
func (c *collector) launch(part component.Component, err error) {
	c.Helper()
	c.check(err)
	c.check(part.Start(c.Context(), componenttest.NewNopHost()))
	c.Cleanup(func() { c.check(part.Shutdown(context.Background())) })
}

func (c *collector) describe(resource pcommon.Resource, scope pcommon.InstrumentationScope) {
	c.check(resource.Attributes().FromRaw(map[string]any{"service.name": "checkout", "service.instance.id": "a1", "host.cores": 8}))
	scope.SetName("till")
	scope.SetVersion("2.1")
}

func TestExporterWritesLogs(t *testing.T) {
	c := newCollector(t)
	logs := plog.NewLogs()
	resource := logs.ResourceLogs().AppendEmpty()
	scope := resource.ScopeLogs().AppendEmpty()
	c.describe(resource.Resource(), scope.Scope())
	record := scope.LogRecords().AppendEmpty()
	record.SetTimestamp(c.moment)
	record.SetTraceID(traceID)
	record.SetSpanID(spanID)
	record.SetSeverityNumber(plog.SeverityNumberError)
	record.SetSeverityText("ERROR")
	record.Body().SetStr(`Card declined for "Zoë" <7>`)
	c.check(record.Attributes().FromRaw(map[string]any{
		"http.status": 402, "retry": true, "cart": map[string]any{"total": 12.5, "items": []any{"tea", "jam"}},
	}))
	bare := scope.LogRecords().AppendEmpty()
	bare.SetTimestamp(c.moment)
	bare.Body().SetStr("declined card")

	for range 2 { // a second start finds the table there
		sender, err := c.factory.CreateLogs(c.Context(), c.settings, c.config)
		c.launch(sender, err)
		c.check(sender.ConsumeLogs(c.Context(), logs))
	}
	c.expectRows(c.root, "SELECT severity_number, log_attributes = '{}', count(*) FROM otel.otel_logs GROUP BY 1, 2 ORDER BY 1", "0|1|2", "17|0|2")
	c.expectRows(c.root, "SELECT * FROM otel.otel_logs WHERE body MATCH_PHRASE 'card declined' LIMIT 1",
		c.text+"|checkout|a1|"+traceText+"|"+spanText+`|17|ERROR|Card declined for "Zoë" <7>|`+
			`{"host.cores":8,"service.instance.id":"a1","service.name":"checkout"}|`+
			`{"cart":{"items":["tea","jam"],"total":12.5},"http.status":402,"retry":true}|till|2.1`)
	c.expectRows(c.root, `SELECT sum(CAST(log_attributes['cart']['total'] AS DOUBLE)) FROM otel.otel_logs
		WHERE CAST(log_attributes['http.status'] AS INT) = 402 AND CAST(resource_attributes['service.name'] AS STRING) = 'checkout'`, "25")
}

func TestExporterWritesTraces(t *testing.T) {
	c := newCollector(t)
	traces := ptrace.NewTraces()
	resource := traces.ResourceSpans().AppendEmpty()
	scope := resource.ScopeSpans().AppendEmpty()
	c.describe(resource.Resource(), scope.Scope())
	span := scope.Spans().AppendEmpty()
	span.SetTraceID(traceID)
	span.SetSpanID(spanID)
	span.SetName("charge")
	span.SetKind(ptrace.SpanKindClient)
	span.SetStartTimestamp(c.moment)
	span.SetEndTimestamp(c.moment + pcommon.Timestamp(1500*time.Microsecond))
	span.Status().SetCode(ptrace.StatusCodeError)
	span.Status().SetMessage("declined")
	span.Attributes().PutInt("attempt", 3)
	event := span.Events().AppendEmpty()
	event.SetTimestamp(c.moment)
	event.SetName("exception")
	c.check(event.Attributes().FromRaw(map[string]any{"stack": "at \"pay\",\n\tat <main>", "code": 51, "fatal": false, "tried": []any{1, "b"}}))
	link := span.Links().AppendEmpty()
	link.SetTraceID(traceID)
	link.SetSpanID(spanID)
	link.TraceState().FromRaw("k=v")
	bare := scope.Spans().AppendEmpty()
	bare.SetStartTimestamp(c.moment)
	bare.SetEndTimestamp(c.moment)

	sender, err := c.factory.CreateTraces(c.Context(), c.settings, c.config)
	c.launch(sender, err)
	c.check(sender.ConsumeTraces(c.Context(), traces))
	const charge = " FROM otel.otel_traces WHERE trace_id = '" + traceText + "'"
	c.expectRows(c.root, "SELECT service_name, timestamp, span_id, span_name, span_kind, duration, status_code, status_message, span_attributes"+charge,
		"checkout|"+c.text+"|"+spanText+`|charge|SPAN_KIND_CLIENT|1500|STATUS_CODE_ERROR|declined|{"attempt":3}`)
	c.expectRows(c.root, `SELECT struct_element(e, 'timestamp'), struct_element(e, 'name'), a['stack'], a['code'], a['fatal'], a['tried']
		FROM (SELECT events[1] e, struct_element(events[1], 'attributes') a`+charge+") first",
		c.text+"|exception|at \"pay\",\n\tat <main>|51|false|[1,\"b\"]")
	c.expectRows(c.root, "SELECT links"+charge, `[{"trace_id":"`+traceText+`", "span_id":"`+spanText+`", "trace_state":"k=v", "attributes":{}}]`)
	c.expectRows(c.root, "SELECT events, links FROM otel.otel_traces WHERE duration = 0", "[]|[]")
}

func (c *collector) oneMetricOfEachKind() pmetric.Metrics {
	metrics := pmetric.NewMetrics()
	resource := metrics.ResourceMetrics().AppendEmpty()
	scope := resource.ScopeMetrics().AppendEmpty()
	c.describe(resource.Resource(), scope.Scope())
	add := func(name string) pmetric.Metric {
		metric := scope.Metrics().AppendEmpty()
		metric.SetName(name)
		metric.SetUnit("ms")
		return metric
	}
	type dataPoint interface {
		SetStartTimestamp(pcommon.Timestamp)
		SetTimestamp(pcommon.Timestamp)
		Attributes() pcommon.Map
	}
	gauge := add("depth").SetEmptyGauge().DataPoints().AppendEmpty()
	gauge.SetDoubleValue(-0.75)
	exemplar := gauge.Exemplars().AppendEmpty()
	exemplar.SetTimestamp(c.moment)
	exemplar.SetDoubleValue(0.5)
	exemplar.SetTraceID(traceID)
	exemplar.SetSpanID(spanID)
	exemplar.FilteredAttributes().PutStr("till", "3")

	sum := add("sales").SetEmptySum()
	sum.SetIsMonotonic(true)
	sum.SetAggregationTemporality(pmetric.AggregationTemporalityCumulative)
	total := sum.DataPoints().AppendEmpty()
	total.SetIntValue(42)

	histogram := add("wait").SetEmptyHistogram().DataPoints().AppendEmpty()
	histogram.SetCount(6)
	histogram.SetSum(31.5)
	histogram.SetMin(0.5)
	histogram.SetMax(20)
	histogram.BucketCounts().FromRaw([]uint64{1, 3, 2})
	histogram.ExplicitBounds().FromRaw([]float64{1, 7.5})

	exponential := add("size").SetEmptyExponentialHistogram().DataPoints().AppendEmpty()
	exponential.SetCount(9)
	exponential.SetScale(-2)
	exponential.SetZeroCount(1)
	exponential.Positive().SetOffset(3)
	exponential.Positive().BucketCounts().FromRaw([]uint64{5, 2})
	exponential.Negative().SetOffset(-1)
	exponential.Negative().BucketCounts().FromRaw([]uint64{1})

	summary := add("delay").SetEmptySummary().DataPoints().AppendEmpty()
	summary.SetCount(4)
	summary.SetSum(10)
	quantile := summary.QuantileValues().AppendEmpty()
	quantile.SetQuantile(0.99)
	quantile.SetValue(6.25)

	for _, point := range []dataPoint{gauge, total, histogram, exponential, summary} {
		point.SetStartTimestamp(c.moment)
		point.SetTimestamp(c.moment)
		point.Attributes().PutStr("region", "north")
	}
	return metrics
}

func TestExporterWritesMetrics(t *testing.T) {
	c := newCollector(t)
	sender, err := c.factory.CreateMetrics(c.Context(), c.settings, c.config)
	c.launch(sender, err)
	c.check(sender.ConsumeMetrics(c.Context(), c.oneMetricOfEachKind()))
	for kind, own := range map[string]struct{ columns, values string }{
		"gauge": {"value, exemplars", `depth|-0.75|[{"filtered_attributes":{"till":"3"}, "timestamp":"` + c.text +
			`", "value":0.5, "span_id":"` + spanText + `", "trace_id":"` + traceText + `"}]`},
		"sum":       {"value, is_monotonic, aggregation_temporality, exemplars", "sales|42|1|Cumulative|[]"},
		"histogram": {"count, sum, min, max, bucket_counts, explicit_bounds", "wait|6|31.5|0.5|20|[1, 3, 2]|[1, 7.5]"},
		"exponential_histogram": {"count, scale, zero_count, positive_offset, positive_bucket_counts, negative_offset, negative_bucket_counts",
			"size|9|-2|1|3|[5, 2]|-1|[1]"},
		"summary": {"count, sum, quantile_values", `delay|4|10|[{"quantile":0.99, "value":6.25}]`},
	} {
		c.expectRows(c.root, "SELECT service_name, timestamp, start_time, attributes, metric_unit, metric_name, "+own.columns+" FROM otel.otel_metrics_"+kind,
			"checkout|"+c.text+"|"+c.text+`|{"region":"north"}|ms|`+own.values)
	}
}
