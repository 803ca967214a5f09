package clients

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// TestConsole has headless Chromium use each page of the web console.
func TestConsole(t *testing.T) {
	s := start(t, false)
	brokers, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "events"))
	s.check(err)
	defer brokers.Close()
	producer, err := kgo.NewClient(kgo.SeedBrokers(brokers.ListenAddrs()...), kgo.DefaultProduceTopic("events"))
	s.check(err)
	defer producer.Close()
	s.check(producer.ProduceSync(t.Context(), kgo.StringRecord("1,good"), kgo.StringRecord("<img src=x onerror=alert(1)>,=1+1")).FirstErr())

	s.runProgram("node", "console.js", "http://"+s.httpAddr, brokers.ListenAddrs()[0])
}
