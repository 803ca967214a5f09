package clients

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestConsole(t *testing.T) {
	t.Parallel()
	const topic = "events"
	s := start(t, false)
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, topic))
	s.check(err)
	defer broker.Close()
	producer, err := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...), kgo.DefaultProduceTopic(topic))
	s.check(err)
	defer producer.Close()
	good, bad := kgo.StringRecord("1,opened"), kgo.StringRecord("<img src=x onerror=alert(1)>,=1+1")
	s.check(producer.ProduceSync(t.Context(), good, bad).FirstErr())
	s.runProgram("node", "console.js", "http://"+s.httpAddr, broker.ListenAddrs()[0])
}
