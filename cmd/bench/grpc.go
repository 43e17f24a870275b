package main

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	bothyv1 "example.com/bothy/gen/bothy/v1"
)

const (
	maxFrame      = 16 << 10
	initialWindow = 1<<16 - 1
	// prefixBytes stand before each message: a flag and its length.
	prefixBytes = 5
)

// grpcConn is to gRPC what [httpConn] is to REST: one call at a time, on bare HTTP/2 frames.
type grpcConn struct {
	io.Closer
	out     *bufio.Writer
	framer  *http2.Framer
	encoder *hpack.Encoder
	decoder *hpack.Decoder
	block   bytes.Buffer
	message []byte

	stream uint32
	// window is how much the connection may still send. One request always fits the window of its stream.
	window          int
	status, problem string
	// answer is the newest data of the call, until the next frame is read.
	answer []byte
}

func newGRPCConn(conn io.ReadWriteCloser) *grpcConn {
	c := &grpcConn{Closer: conn, out: bufio.NewWriterSize(conn, 2*initialWindow), stream: 1, window: initialWindow}
	c.framer, c.encoder = http2.NewFramer(c.out, bufio.NewReader(conn)), hpack.NewEncoder(&c.block)
	c.framer.SetReuseFrames()
	c.decoder = hpack.NewDecoder(4096, func(f hpack.HeaderField) {
		switch f.Name {
		case "grpc-status":
			c.status = f.Value
		case "grpc-message":
			c.problem = f.Value
		}
	})
	must(c.out.WriteString(http2.ClientPreface))
	check(c.framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: math.MaxInt32}))
	check(c.framer.WriteWindowUpdate(0, math.MaxInt32-initialWindow))
	return c
}

func (c *grpcConn) post(h hook, r *request) (err error) {
	if h.thread != "" {
		err = c.call(bothyv1.MessageService_CreateMessage_FullMethodName, bearer(h.token), &bothyv1.CreateMessageRequest{ThreadId: h.thread, ContentMd: string(r.text)})
	} else {
		post := &bothyv1.PostIncomingWebhookRequest{WebhookId: h.id, Token: h.token, Post: &bothyv1.PostIncomingWebhookRequest_Body{Body: r.body}}
		if r.text != nil {
			post.Post = &bothyv1.PostIncomingWebhookRequest_Native{Native: &bothyv1.NativePost{ContentMd: string(r.text)}}
		}
		err = c.call(bothyv1.HookService_PostIncomingWebhook_FullMethodName, r.headers, post)
	}
	for c.status == "" && err == nil {
		err = c.receive()
	}
	return err
}

func (c *grpcConn) watch(token string) error {
	return c.call(bothyv1.EventService_WatchEvents_FullMethodName, bearer(token), &bothyv1.WatchEventsRequest{})
}

// nextBatch takes a batch to be one frame, as a small one is.
func (c *grpcConn) nextBatch() (events int, err error) {
	for c.answer = nil; len(c.answer) == 0; {
		if err := c.receive(); err != nil {
			return 0, err
		}
	}
	for fields := c.answer[prefixBytes:]; len(fields) > 0; {
		number, _, size := protowire.ConsumeField(fields)
		if size < 0 {
			return 0, protowire.ParseError(size)
		}
		if fields = fields[size:]; number == itemsField {
			events++
		}
	}
	return events, nil
}

var itemsField = new(bothyv1.WatchEventsResponse).ProtoReflect().Descriptor().Fields().ByName("items").Number()

// call writes a request.
func (c *grpcConn) call(method string, headers []header, request proto.Message) (err error) {
	if c.message, err = (proto.MarshalOptions{}).MarshalAppend(append(c.message[:0], make([]byte, prefixBytes)...), request); err != nil {
		return err
	}
	binary.BigEndian.PutUint32(c.message[1:], uint32(len(c.message)-prefixBytes))
	c.block.Reset()
	for _, h := range append([]header{
		{":method", "POST"}, {":scheme", "http"}, {":path", method}, {":authority", "bothy"}, {"content-type", "application/grpc"}, {"te", "trailers"},
	}, headers...) {
		_ = c.encoder.WriteField(hpack.HeaderField{Name: h.name, Value: h.value})
	}

	// A failed write shows when the buffer is flushed.
	c.stream, c.status = c.stream+2, ""
	_ = c.framer.WriteHeaders(http2.HeadersFrameParam{StreamID: c.stream, BlockFragment: c.block.Bytes(), EndHeaders: true})
	for rest := c.message; len(rest) > 0 && err == nil; {
		size := min(len(rest), maxFrame, c.window)
		if size == 0 {
			err = c.receive()
			continue
		}
		_ = c.framer.WriteData(c.stream, size == len(rest), rest[:size])
		rest, c.window = rest[size:], c.window-size
	}
	return err
}

// receive sends what has been written and handles one frame.
func (c *grpcConn) receive() error {
	if err := c.out.Flush(); err != nil {
		return err
	}
	frame, err := c.framer.ReadFrame()
	switch f := frame.(type) {
	case *http2.HeadersFrame:
		if _, err = c.decoder.Write(f.HeaderBlockFragment()); err == nil {
			err = c.decoder.Close()
		}
		if c.status != "" && c.status != "0" {
			err = fmt.Errorf("refused with gRPC status %s: %s", c.status, c.problem)
		}
	case *http2.DataFrame:
		c.answer = f.Data()
	case *http2.WindowUpdateFrame:
		if f.StreamID == 0 {
			c.window += int(f.Increment)
		}
	case *http2.SettingsFrame:
		if !f.IsAck() {
			err = c.framer.WriteSettingsAck()
		}
	case *http2.PingFrame:
		err = c.framer.WritePing(true, f.Data)
	case *http2.RSTStreamFrame, *http2.GoAwayFrame:
		err = fmt.Errorf("the server ended the call with %v", f)
	}
	return err
}
