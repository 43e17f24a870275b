package rpc

import (
	"cmp"
	"context"
	"math"
	"net/http"

	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/gen/db"
	"example.com/bothy/server/api/intercept"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/chat"
	"example.com/bothy/server/store/eventlog"
)

// Messages implements [bothyv1.MessageServiceServer].
type Messages struct {
	Chat *chat.Service
}

// CreateMessage implements [bothyv1.MessageServiceServer].
func (s Messages) CreateMessage(ctx context.Context, r *bothyv1.CreateMessageRequest) (*bothyv1.Message, error) {
	posted, err := s.Chat.CreateMessage(ctx, actorOf(ctx), ids.Of(r.GetThreadId()), chat.Draft{Content: r.GetContentMd(), ClientMsgID: r.ClientMsgId})
	if err != nil {
		return nil, err
	}
	noteReplay(ctx, posted)
	return messageOf(posted.Message), nil
}

// GetMessage implements [bothyv1.MessageServiceServer].
func (s Messages) GetMessage(ctx context.Context, r *bothyv1.GetMessageRequest) (*bothyv1.Message, error) {
	return answer(messageWithRepliesOf)(s.Chat.Message(ctx, ids.Of(r.GetMessageId())))
}

// ListMessages implements [bothyv1.MessageServiceServer].
func (s Messages) ListMessages(ctx context.Context, r *bothyv1.ListMessagesRequest) (*bothyv1.ListMessagesResponse, error) {
	items, next, err := page(r,
		func(before int64, limit int32) ([]chat.Message, error) {
			return s.Chat.Messages(ctx, ids.Of(r.GetThreadId()), cmp.Or(before, r.GetBeforeSeq(), math.MaxInt64), limit)
		},
		func(row chat.Message) int64 { return row.ThreadSeq }, messageWithRepliesOf)
	return &bothyv1.ListMessagesResponse{Items: items, NextCursor: next}, err
}

// UpdateMessage implements [bothyv1.MessageServiceServer].
func (s Messages) UpdateMessage(ctx context.Context, r *bothyv1.UpdateMessageRequest) (*bothyv1.Message, error) {
	return answer(messageWithRepliesOf)(s.Chat.EditMessage(ctx, actorOf(ctx), ids.Of(r.GetMessageId()), r.GetContentMd()))
}

// DeleteMessage implements [bothyv1.MessageServiceServer].
func (s Messages) DeleteMessage(ctx context.Context, r *bothyv1.DeleteMessageRequest) (*emptypb.Empty, error) {
	return done(s.Chat.DeleteMessage(ctx, actorOf(ctx), ids.Of(r.GetMessageId())))
}

// noteReplay answers a post that created nothing with 200 in place of 201.
func noteReplay(ctx context.Context, posted chat.Posted) {
	call := intercept.From(ctx)
	if posted.Outcome != chat.Created && call.Status == http.StatusCreated {
		call.Status = http.StatusOK
	}
	if posted.Outcome == chat.Replayed {
		call.MarkReplayed()
	}
}

func messageOf(m *eventlog.Message) *bothyv1.Message {
	if m == nil {
		return nil
	}
	message := &bothyv1.Message{
		Id: m.ID.String(), ThreadId: m.ThreadID.String(), ChannelId: m.ChannelID.String(), ThreadSeq: m.ThreadSeq,
		Author: principalOf(m.Author), Origin: string(m.Origin), Kind: "text", ContentMd: m.ContentMD,
		ClientMsgId: cmp.Or(m.ClientMsgID, m.ID).String(), MentionIds: convertAll(m.MentionIds, ids.ID.String),
		TriggerState: (*string)(m.TriggerState), Version: m.Version,
		CreatedAt: timestamppb.New(m.CreatedAt), EditedAt: optionalTime(m.EditedAt), DeletedAt: optionalTime(m.DeletedAt),
	}
	if m.Origin == db.MessageOriginSystem {
		message.Kind = "notice"
	}
	return message
}

func messageWithRepliesOf(m chat.Message) *bothyv1.Message {
	message := messageOf(&m.Message)
	if !m.ReplyThread.IsZero() {
		message.Replies = &bothyv1.Replies{ThreadId: m.ReplyThread.String(), Count: m.ReplyCount, LastSeq: m.ReplySeq}
	}
	return message
}
