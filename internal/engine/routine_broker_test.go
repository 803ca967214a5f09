package engine

import (
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"tidemark/internal/load/kafka/kafkatest"
	"tidemark/internal/load/routine"
	"tidemark/internal/sql"
)

func TestJobStartsAtATime(t *testing.T) {
	j := newJobTest(t, 2, nil)
	for hour := range 3 {
		record := &kgo.Record{Value: fmt.Appendf(nil, "%d\t0", hour), Timestamp: time.Date(2026, 1, 2, hour, 0, 0, 0, time.UTC)}
		j.must(j.kafka.Producer.ProduceSync(t.Context(), record).FirstErr())
	}
	j.create(`ON t PROPERTIES ("timezone" = "+08:00")`, `"property.kafka_default_offsets" = "2026-01-02 08:30:00"`)
	j.produce(1, "3\t0")
	j.awaitKeys("1 2 3")
}

func TestJobFollowsNewPartitionsAndLeaders(t *testing.T) {
	j := newJobTest(t, 1, nil)
	j.create("ON t")
	_, err := kadm.NewClient(j.kafka.Producer).CreatePartitions(t.Context(), 1, kafkatest.Topic)
	j.must(err)
	j.kafka.Producer.Close()
	j.kafka.Producer, err = j.kafka.NewProducer()
	j.must(err)
	j.produce(1, "1\t1")
	j.awaitKeys("1")
	j.kafka.ShufflePartitionLeaders()
	j.produce(0, "2\t2")
	j.produce(1, "3\t3")
	j.awaitKeys("1 2 3")
}

func TestJobReadsOnlyCommittedTransactions(t *testing.T) {
	j := newJobTest(t, 1, nil, kgo.TransactionalID("writer"))
	j.create("ON t")
	for k, end := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
		j.must(j.kafka.Producer.BeginTransaction())
		j.produce(0, fmt.Sprintf("%d\t0", k))
		j.must(j.kafka.Producer.EndTransaction(t.Context(), end))
	}
	j.must(j.kafka.Producer.BeginTransaction())
	j.produce(0, "3\t0")
	j.awaitShown("Progress", `{"0":"5"}`)
	j.awaitShown("Lag", `{"0":0}`)
	j.awaitKeys("1")
	j.must(j.kafka.Producer.EndTransaction(t.Context(), kgo.TryCommit))
	j.awaitKeys("1 3")
}

func TestJobReadsAcrossCompactedGaps(t *testing.T) {
	j := newJobTest(t, 1, nil)
	j.must(j.kafka.DeleteTopic(kafkatest.Topic))
	j.must(j.kafka.CreateTopic(kafkatest.Topic, 1, map[string]string{"cleanup.policy": "compact"}))
	for offset, key := range "abacbd" {
		record := &kgo.Record{Key: []byte{byte(key)}, Value: fmt.Appendf(nil, "%d\t%s", offset, strings.Repeat("x", offset/5))}
		j.must(j.kafka.Producer.ProduceSync(t.Context(), record).FirstErr())
	}
	j.kafka.Compact()
	j.create(`ON t PROPERTIES ("max_error_number" = "1")`, fromBeginning)
	j.awaitKeys("2 3 4")
	j.awaitShown("FirstErrorMsg", "partition 0, offset 5:")
	j.awaitShown("Lag", `{"0":0}`)
}

func TestJobNeverSkipsOffsets(t *testing.T) {
	j := newJobTest(t, 1, nil)
	move := func(offset string) {
		j.answer(`ALTER ROUTINE LOAD FOR j FROM KAFKA ("kafka_partitions" = "0", "kafka_offsets" = "` + offset + `"); RESUME ROUTINE LOAD FOR j`)
	}
	j.produce(0, "0\t0", "1\t1", "2\t2")
	j.must(j.kafka.DeleteRecords(kafkatest.Topic, 0, 2))
	j.create("ON t", `"kafka_partitions" = "0"`, `"kafka_offsets" = "1"`)
	j.awaitShown("ReasonOfStateChanged", "offset 1 is out of range for partition 0 of topic 'events', which begins at 2 and ends at 3")
	move("9")
	j.awaitShown("ReasonOfStateChanged", "offset 9 is out of range")
	j.awaitKeys("")
	move("OFFSET_BEGINNING")
	j.awaitKeys("2")

	j.must(j.kafka.DeleteTopic(kafkatest.Topic))
	j.must(j.kafka.CreateTopic(kafkatest.Topic, 1, nil))
	j.kafka.Producer.PurgeTopicsFromClient(kafkatest.Topic)
	j.produce(0, "3\t0", "4\t0", "5\t0", "6\t0")
	j.awaitShown("ReasonOfStateChanged", "another of the same name")
	j.awaitKeys("2")
	move("0")
	j.awaitKeys("2 3 4 5 6")
}

func TestJobResumesAfterABrokerFault(t *testing.T) {
	j := newJobTest(t, 2, nil)
	j.create("ON t")
	j.kafka.Disconnect(true)
	j.awaitShown("State", "PAUSED")
	j.awaitShown("ReasonOfStateChanged", "cannot read the Kafka topic 'events'")
	j.restart()
	j.kafka.Disconnect(false)
	j.produce(1, "1\t1")
	j.awaitKeys("1")
	j.awaitShown("State", "RUNNING")
}

func TestJobLogsInWithSASL(t *testing.T) {
	users := []kfake.Opt{kfake.EnableSASL(), kfake.NumBrokers(1)}
	mechanisms := []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}
	for _, mechanism := range mechanisms {
		users = append(users, kfake.Superuser(mechanism, "reader", "hunter2"))
	}
	j := newJobTest(t, 1, users, kgo.SASL(plain.Auth{User: "reader", Pass: "hunter2"}.AsMechanism()))
	j.create("ON t", fromBeginning, `"property.security.protocol" = "sasl_plaintext"`, `"property.sasl.mechanism" = "PLAIN"`,
		`"property.sasl.username" = "reader"`, `"property.sasl.password" = "hunter2, wrong"`)
	j.awaitShown("OtherMsg", "cannot read")
	for i, mechanism := range mechanisms {
		j.produce(0, "1\t1")
		history := j.answer(`PAUSE ROUTINE LOAD FOR j; ALTER ROUTINE LOAD FOR j FROM KAFKA ("property.sasl.mechanism" = "` + mechanism +
			`", "property.sasl.password" = "hunter2"); RESUME ROUTINE LOAD FOR j; SELECT query FROM information_schema.recent_queries`)
		j.awaitAnswer("SELECT count(*) FROM t", fmt.Sprint(i+1))
		for _, shown := range []string{history, j.answer("SHOW ROUTINE LOAD"), j.answer("SHOW CREATE ROUTINE LOAD FOR j")} {
			if strings.Contains(shown, "hunter2") || !strings.Contains(shown, "******") {
				t.Errorf("got %s", shown)
			}
		}
	}
}

func TestAlterSendsNoStoredSecretElsewhere(t *testing.T) {
	j := newJobTest(t, 1, []kfake.Opt{kfake.EnableSASL(), kfake.Superuser("PLAIN", "reader", "hunter2")},
		kgo.SASL(plain.Auth{User: "reader", Pass: "hunter2"}.AsMechanism()))
	j.create("ON t", `"property.security.protocol" = "sasl_plaintext"`, `"property.sasl.mechanism" = "PLAIN"`,
		`"property.sasl.username" = "reader"`, `"property.sasl.password" = "hunter2"`)
	j.answer("PAUSE ROUTINE LOAD FOR j")
	alter := func(source ...sql.Property) error {
		caller := routine.Caller{User: j.session.principal, Zone: time.UTC}
		return j.engine.jobs.Alter(t.Context(), caller, j.engine.node.Jobs()[0].ID, &sql.AlterRoutineLoad{Source: source})
	}
	brokers := sql.Property{Key: "kafka_broker_list", Value: j.kafka.Brokers() + "," + j.kafka.Brokers()}
	if err := alter(brokers); err == nil || !strings.Contains(err.Error(), "give property.sasl.password again") {
		t.Errorf("got error %v", err)
	}
	j.must(alter(sql.Property{Key: "kafka_partitions", Value: "0"}, sql.Property{Key: "kafka_offsets", Value: "0"}))
	j.must(alter(brokers, sql.Property{Key: "property.sasl.password", Value: "hunter2"}))
}

// identity is a self-signed certificate and its key.
type identity struct {
	certificate, key []byte
	pair             tls.Certificate
}

func newIdentity(t *testing.T, addresses ...net.IP) identity {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: addresses}
	certificate, badCertificate := x509.CreateCertificate(nil, template, template, public, private)
	key, badKey := x509.MarshalPKCS8PrivateKey(private)
	if badCertificate != nil || badKey != nil {
		t.Fatal(badCertificate, badKey)
	}
	return identity{
		certificate: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		key:         pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
		pair:        tls.Certificate{Certificate: [][]byte{certificate}, PrivateKey: private},
	}
}

func TestJobVerifiesItsBrokers(t *testing.T) {
	for name, addresses := range map[string][]net.IP{"named": {net.IPv4(127, 0, 0, 1)}, "nameless": nil} {
		t.Run(name, func(t *testing.T) {
			broker, client, clients := newIdentity(t, addresses...), newIdentity(t), x509.NewCertPool()
			clients.AppendCertsFromPEM(client.certificate)
			serving := &tls.Config{Certificates: []tls.Certificate{broker.pair}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: clients}
			producing := &tls.Config{Certificates: []tls.Certificate{client.pair}, InsecureSkipVerify: true}
			j := newJobTest(t, 1, []kfake.Opt{kfake.TLS(serving)}, kgo.DialTLSConfig(producing))
			alter := func(source string) {
				j.answer("PAUSE ROUTINE LOAD FOR j; ALTER ROUTINE LOAD FOR j FROM KAFKA (" + source + "); RESUME ROUTINE LOAD FOR j")
			}
			j.produce(0, "1\t1")
			j.create("ON t", fromBeginning, `"property.security.protocol" = "SSL"`, `"property.ssl.endpoint.identification.algorithm" = "none"`,
				fmt.Sprintf(`"property.ssl.ca.pem" = "%s", "property.ssl.certificate.pem" = "%[1]s", "property.ssl.key.pem" = "%s"`, client.certificate, client.key))
			j.awaitShown("OtherMsg", "unknown authority")
			if shown := j.answer("SHOW ROUTINE LOAD"); strings.Contains(shown, "PRIVATE") {
				t.Errorf("got %s", shown)
			}

			path := filepath.Join(t.TempDir(), "ca.pem")
			j.must(os.WriteFile(path, broker.certificate, 0o600))
			alter(`"property.ssl.ca.pem" = "", "property.ssl.ca.location" = "` + path + `", "property.ssl.endpoint.identification.algorithm" = ""`)
			if addresses == nil {
				j.awaitShown("OtherMsg", "cannot validate certificate for 127.0.0.1")
				alter(`"property.ssl.endpoint.identification.algorithm" = "none"`)
			}
			j.awaitKeys("1")
		})
	}
}
