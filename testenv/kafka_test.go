//go:build full

package testenv_test

import (
	"testing"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/segmentio/kafka-go"

	"github.com/tidemark/tidemark/testenv"
)

func TestKafkaLifeCycle(t *testing.T) {
	t.Parallel()
	broker, err := testenv.StartKafka(t.Context(), testenv.KafkaOptions{Properties: map[string]string{"num.partitions": "3"}})
	must(t, err)
	closeLater(t, broker)

	// A partition gets its leader a moment after the topic is made or the broker is back.
	onLeader := func(use func(*kafka.Conn) error) {
		t.Helper()
		must(t, backoff.Retry(func() error {
			// Partition 2 exists only if the property above was applied.
			conn, err := kafka.DialLeader(t.Context(), "tcp", broker.Addr(), "events", 2)
			if err != nil {
				return err
			}
			defer conn.Close()
			if err := conn.SetDeadline(time.Now().Add(10 * time.Second)); err != nil {
				return err
			}
			return use(conn)
		}, backoff.WithMaxRetries(backoff.NewConstantBackOff(200*time.Millisecond), 150)))
	}
	onLeader(func(conn *kafka.Conn) error {
		_, err := conn.WriteCompressedMessages(kafka.Zstd.Codec(), kafka.Message{Value: []byte("kept")})
		return err
	})
	checkLifeCycle(t, broker, func() {
		var message kafka.Message
		onLeader(func(conn *kafka.Conn) (err error) {
			message, err = conn.ReadMessage(1 << 20)
			return err
		})
		if string(message.Value) != "kept" {
			t.Errorf("read %q after the restart", message.Value)
		}
	})
}
